apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: maxset
spec:
  scaleTargetRef:
    name: maxset
  # Never zero: with no input, workers still answer requests and age time windows.
  minReplicaCount: 2
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      # Each step moves windows between workers, and loading them adds lag of its own.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
        scaleDown:
          stabilizationWindowSeconds: 900
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: from the ConfigMap
        consumerGroup: from the ConfigMap
        topic: from the ConfigMap
        lagThreshold: "500000"
        offsetResetPolicy: latest
