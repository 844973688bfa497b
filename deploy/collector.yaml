# A production collector: /etc/fabricwatch/collector.yaml. docs/configuration.md leads to every key.
data_dir: /var/lib/fabricwatch
topology: [/etc/fabricwatch/links.csv]

grpc:
  listen: 0.0.0.0:9471
  tls:
    cert: /etc/fabricwatch/collector.pem
    key: /etc/fabricwatch/collector.key
    client_ca: /etc/fabricwatch/ca.pem
  # A certificate may report the device that it names. This lets one report others too.
  # identities:
  #   rehearsal: ["*"]

http:
  listen: 0.0.0.0:9470
  external_url: https://collector.example:9470
  tls:
    cert: /etc/fabricwatch/collector.pem
    key: /etc/fabricwatch/collector.key
  read_token_file: /etc/fabricwatch/read.token
  write_token_file: /etc/fabricwatch/write.token

notify:
  # List every replica, not a load balancer.
  alertmanagers:
    - url: http://127.0.0.1:9093

# gnmi:
#   targets:
#     - name: leaf01
#       address: leaf01.mgmt.example:9339
#       profile: cumulus
#       tls: {ca: /etc/fabricwatch/switch-ca.pem}
#       username: monitor
#       password_file: /etc/fabricwatch/switch.password
