apiVersion: 1
providers:
  - name: trajeval
    folder: trajeval
    type: file
    options: {path: /etc/grafana/dashboards}
