apiVersion: 1
providers:
  - name: maxset
    type: file
    options:
      path: /etc/grafana/dashboards
