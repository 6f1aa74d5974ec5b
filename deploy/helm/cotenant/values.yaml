image:
  # Build it with `npm run image`, and push it to a registry of yours.
  repository: cotenant
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# observe decides and reports, and limits nothing. throttle never evicts. enforce does it all.
# A ColocationPolicy overrides it for the nodes that it selects.
mode: observe

# Any other keys of docs/configuration.md. A change rolls the DaemonSet.
config:
  metrics:
    harmedPods: 10

# Hadoop's configuration directory: a path on the nodes, or the name of a ConfigMap. Without either, set
# config.yarn.resourceManagers.
hadoopConf:
  hostPath: ""
  configMap: ""

# On the node's own address: /metrics, /healthz and /readyz.
port: 10190
# On the nodes. It holds the journal, so it must outlast the pod.
stateDir: /var/lib/cotenant

# Narrow it to the nodes that run a NodeManager. Any other reports that it cannot reach one.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# A tainted node still has pods to protect, and a daemon that is evicted gives YARN the whole node.
tolerations:
  - operator: Exists
# For the job that an uninstall runs. With the daemon's, it could land on a node that is down.
uninstallTolerations: []
priorityClassName: system-node-critical
# No CPU limit: a throttled daemon reacts late.
resources:
  requests:
    cpu: 100m
    memory: 160Mi
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
podLabels: {}
podAnnotations: {}
# For a keytab, krb5.conf or certificates.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Confines each daemon to its own marks on its own node. It is left out before Kubernetes 1.32. From 1.30, it
# confines scheduled scaling to the number of replicas.
admissionPolicy:
  enabled: true

# NodeManagers that drain before they stop. They need hadoopConf, and use the node's network. See docs/tide.md.
nodeManager:
  enabled: false
  # Yours, with Hadoop and sh.
  image: ""
  pullPolicy: IfNotPresent
  command: [yarn, nodemanager]
  # The default is the label cotenant.dev/node-manager=true.
  nodeSelector: {}
  tolerations: []
  # How long running containers have to finish.
  drainSeconds: 600
  # The NodeManager's web port, for the readiness probe.
  webPort: 8042
  # The default is the online class, if priorityClasses is enabled.
  priorityClassName: ""
  # For the NodeManager alone. A limit would also hold containers that are not adopted.
  resources:
    requests:
      cpu: 250m
      memory: 1Gi
  securityContext: {}
  env: []
  # For its local and log directories, and its keytab.
  volumes: []
  volumeMounts: []
  updateStrategy:
    type: RollingUpdate

# The daemon takes their pods for online and training ones. The values are in Koordinator's prod and batch bands.
priorityClasses:
  enabled: false
  online:
    name: cotenant-online
    value: 9500
  offline:
    name: cotenant-offline
    value: 5500

# Scales workloads by the names of config.schedules. See docs/tide.md.
tide:
  enabled: false
  # - { namespace: shop, name: web, replicas: 2, during: { day: 10 } }
  # kind is Deployment or StatefulSet. Add hpa, if its HPA has another name than it has.
  workloads: []
  # Such as 15m or 1h30m. Each schedule's share of memory starts this much earlier, so that YARN has left when the pods come.
  lead: 15m
  # 1, 5 or 15.
  everyMinutes: 1
  tolerations: []

podMonitor:
  enabled: false
  interval: 30s
  labels: {}
# The alerts, and the recording rules that the harvest dashboard reads.
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbooks.md is served.
  runbookUrl: docs/runbooks.md
dashboards:
  enabled: false
  # What Grafana's sidecar looks for.
  labels:
    grafana_dashboard: "1"
