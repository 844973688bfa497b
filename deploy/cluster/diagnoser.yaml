# Run two, on different hosts, with the same settings but for the name. Send requests to the one whose /readyz is 200.
data_dir: /var/lib/fabricwatch
topology: /etc/fabricwatch/links.csv

http:
  listen: 0.0.0.0:9470
  external_url: https://fabricwatch.example.net  # the load balancer, so that links in notifications outlive a takeover
  read_token_file: /etc/fabricwatch/read-token
  write_token_file: /etc/fabricwatch/write-token
  tls:
    cert: /etc/fabricwatch/collector.pem
    key: /etc/fabricwatch/collector.key

cluster:
  role: diagnoser
  name: diagnoser-1  # its own; or set FABRICWATCH_CLUSTER__NAME
  servers:
    - tls://nats-1.example.net:4222
    - tls://nats-2.example.net:4222
    - tls://nats-3.example.net:4222
  tls:
    ca: /etc/fabricwatch/nats-ca.pem
  user: diagnoser
  password_file: /etc/fabricwatch/nats-diagnoser-password
