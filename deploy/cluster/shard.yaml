# Run two for each pod or site, on different hosts, with the same settings but for the name.
# Give shards and diagnosers the same `topology` and `detectors`.
data_dir: /var/lib/fabricwatch
topology: /etc/fabricwatch/links.csv

grpc:
  listen: 0.0.0.0:9471
  tls:
    cert: /etc/fabricwatch/collector.pem
    key: /etc/fabricwatch/collector.key
    client_ca: /etc/fabricwatch/agents-ca.pem

http:
  listen: 0.0.0.0:9470
  read_token_file: /etc/fabricwatch/read-token
  tls:
    cert: /etc/fabricwatch/collector.pem
    key: /etc/fabricwatch/collector.key

# List the pod's switches and servers on both of its shards. One of them reads each.
# gnmi:
#   target_files: [/etc/fabricwatch/switches.yaml]
# prometheus: https://prometheus.pod-1.example.net:9090

cluster:
  role: shard
  name: pod-1a  # its own; or set FABRICWATCH_CLUSTER__NAME
  failover_group: pod-1
  servers:
    - tls://nats-1.example.net:4222
    - tls://nats-2.example.net:4222
    - tls://nats-3.example.net:4222
  tls:
    ca: /etc/fabricwatch/nats-ca.pem
  user: shard
  password_file: /etc/fabricwatch/nats-shard-password
