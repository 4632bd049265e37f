# Has KEDA scale the workers on their consumer group's lag.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaled-object.yaml

# Left in, it would undo the scaling at every apply.
patches:
  - target: {kind: Deployment, name: maxset}
    patch: |-
      - {op: remove, path: /spec/replicas}

replacements:
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_BOOTSTRAP}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_NAME}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.consumerGroup]
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_TOPIC}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.topic]
