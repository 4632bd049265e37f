apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: maxset
spec:
  maxUnavailable: 1
  # Workers that cannot reach Kafka must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: maxset
