apiVersion: 1
providers:
  - name: fabricwatch
    folder: Fabricwatch
    type: file
    options:
      path: /etc/grafana/fabricwatch
