apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: maxset
spec:
  # Gives job="maxset", which the alert rules select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: maxset
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
