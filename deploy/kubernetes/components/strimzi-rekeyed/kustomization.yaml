# The topic and ACL that MAXSET_GROUP_BY and MAXSET_BASKET_BY add. List it after the strimzi component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - topic.yaml

patches:
  - target: {kind: KafkaUser, name: maxset-worker}
    patch: |-
      - op: add
        path: /spec/authorization/acls/1
        value:
          resource: {type: topic, name: maxset.rekeyed, patternType: literal}
          operations: [Read, Write, Delete, DescribeConfigs]

replacements:
  - source: {kind: ConfigMap, name: maxset, fieldPath: data.MAXSET_NAME}
    targets:
      - select: {kind: KafkaTopic, name: maxset-rekeyed}
        fieldPaths: [spec.topicName]
        options: {delimiter: ".", index: 0}
      - select: {kind: KafkaUser, name: maxset-worker}
        fieldPaths: [spec.authorization.acls.1.resource.name]
        options: {delimiter: ".", index: 0}
