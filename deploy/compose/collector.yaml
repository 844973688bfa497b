# For the trial only: anything on the Compose network may report, read and write.
insecure: true
data_dir: /var/lib/fabricwatch
grpc:
  listen: 0.0.0.0:9471
http:
  listen: 0.0.0.0:9470
  external_url: http://127.0.0.1:9470
notify:
  alertmanagers:
    - url: http://alertmanager:9093
