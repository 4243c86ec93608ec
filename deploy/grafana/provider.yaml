apiVersion: 1
providers:
  - {name: adheed, type: file, options: {path: /etc/grafana/dashboards}}
