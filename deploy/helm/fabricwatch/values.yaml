image:
  # Build deploy/Dockerfile and push it where the cluster can pull it.
  repository: fabricwatch
  tag: ""  # the chart's appVersion by default
  pullSecrets: []

# No TLS and no tokens: anything that reaches the service may report, read and write.
insecure: false

collector:
  # A secret with tls.crt, tls.key and ca.crt. The certificate is for the name SERVICE.NAMESPACE.svc.
  tlsSecret: ""
  # A secret with the keys `read` and `write`.
  tokenSecret: ""
  # A ConfigMap, and which of its keys are topology files. The collector follows changes to them.
  topologyConfigMap: ""
  topologyFiles: [links.csv]
  # Further keys of the collector's config, such as notify, gnmi or grpc.identities.
  config: {}
  # Secrets that the config refers to. Each is mounted at /etc/fabricwatch/secrets/NAME.
  extraSecrets: []
  serviceType: ClusterIP
  storage:
    size: 10Gi
    className: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

agent:
  enabled: true
  # Give one of these two, with tls.crt, tls.key and ca.crt in it.
  # A folder on each node, whose certificate names that node:
  tlsHostPath: ""
  # or one secret for all nodes, whose name needs an entry in collector.config.grpc.identities:
  tlsSecret: ""
  # Run as root with NET_ADMIN, which `ethtool -m` needs for optical power and temperature.
  readModules: false
  # Run as root with SYS_ADMIN, without AppArmor and with /sys/devices writable, which mstlink needs for BER and optics
  # on InfiniBand. That is enough to take over the node.
  readInfiniBandBer: false
  # Run privileged, since Kubernetes lets no other container open /dev/kmsg, where adapters' firmware faults show.
  readKernelLog: false
  # The NVIDIA runtime's class, which gives the agent NVML and so NVLink counters. It takes no GPU from jobs.
  runtimeClassName: ""
  # Such as ["--exclude=eno*"].
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The rules of deploy/prometheus/rules.yml. Needs the Prometheus Operator, and serviceMonitor.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for each dashboard of grafana/dashboards, labelled for Grafana's sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

kubernetes:
  # Read pods as jobs. The collector's account may then list the pods of every namespace.
  enabled: false
  # Set the FabricwatchNetworkFault condition of nodes. The account may then also list nodes, and patch their status.
  nodeCondition: false
