# The topics, users and ACLs that `maxset topics` lists, for a Strimzi (0.49+) cluster named kafka.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - topics.yaml
  - users.yaml

replacements:
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_NAME}
    targets:
      - select: {kind: KafkaTopic}
        fieldPaths: [spec.topicName]
        options: {delimiter: ".", index: 0}
      - select: {kind: KafkaUser}
        fieldPaths: [spec.authorization.acls.*.resource.name]
        options: {delimiter: ".", index: 0}
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_TOPIC}
    targets:
      - select: {kind: KafkaUser, name: maxset-worker}
        fieldPaths: [spec.authorization.acls.0.resource.name]
