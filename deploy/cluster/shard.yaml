# One for each pod or site. Give shards and diagnosers the same `topology` and `detectors`.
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

cluster:
  role: shard
  name: pod-1  # its own; or set FABRICWATCH_CLUSTER__NAME
  servers:
    - tls://nats-1.example.net:4222
    - tls://nats-2.example.net:4222
    - tls://nats-3.example.net:4222
  tls:
    ca: /etc/fabricwatch/nats-ca.pem
  user: shard
  password_file: /etc/fabricwatch/nats-shard-password
