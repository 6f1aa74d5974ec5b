image:
  # Build it from deploy/Dockerfile, and push it to a registry of yours.
  repository: cotenant
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# observe decides and reports, and changes nothing. throttle never evicts. enforce does it all.
# A ColocationPolicy overrides it for the nodes that it selects.
mode: observe

# Any other keys of docs/configuration.md. A change rolls the DaemonSet.
config:
  metrics:
    harmedPods: 10

# Hadoop's configuration folder: a path on the nodes, or the name of a ConfigMap. Without either, set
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

# Confines each daemon to its own marks on its own node. It is left out before Kubernetes 1.32.
admissionPolicy:
  enabled: true

podMonitor:
  enabled: false
  interval: 30s
  labels: {}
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
