apiVersion: 1
datasources:
  - name: Fabricwatch Prometheus
    uid: fabricwatch-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      # The scrape interval, from which Grafana works out the window of a rate.
      timeInterval: 30s
