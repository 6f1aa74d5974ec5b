# After a change: systemctl reload cotenant. A bad file is reported, and the old one stays in force.
# "cotenant config" prints every value with its origin, and "cotenant check" tries them.
# Every key is in /usr/share/doc/cotenant/configuration.md. Those that are commented out show an example.

# observe decides and reports, and limits nothing. throttle never evicts. enforce does it all.
mode: observe

# For /metrics, /healthz and /readyz. The default is loopback only.
#listen: ":10190"

# Name up to this many harmed pods in the metrics, for the dashboards.
metrics:
  harmedPods: 10

#yarn:
#  # Hadoop's directory gives the servers, the node's size and the login. The running NodeManager's is found by itself.
#  confDir: /opt/hadoop/etc/hadoop
#  # About how many nodes there are, which spares the very first start a wait of up to 200 s.
#  nodes: 2000

# Without this, pods are known only by their cgroups, and classed by their QoS.
#kubernetes:
#  kubeconfig: /etc/cotenant/kubeconfig

# What is kept available for pods, on top of kubelet's eviction threshold.
#memory:
#  headroom: auto

# Puts YARN's egress behind the pods'. Give a little under the link's rate. The service needs a drop-in for it:
# see /usr/share/doc/cotenant/network.md.
#network:
#  interface: eth0
#  bandwidth: 9.5Gbit

# The most that YARN may have, at any time and by the clock.
#share: { cpu: 60%, memory: 60% }
#schedules:
#  - { name: day, start: "0 8 * * *", timeZone: Europe/Berlin, cpu: 20% }
#  - { name: night, start: "0 23 * * *", timeZone: Europe/Berlin, cpu: 60% }
