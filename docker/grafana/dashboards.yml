apiVersion: 1
providers:
  - name: plumewatch
    options: {path: /etc/grafana/dashboards}
