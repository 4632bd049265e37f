apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: maxset-worker
  labels:
    strimzi.io/cluster: kafka
spec:
  authentication:
    type: scram-sha-512
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: transactions, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: maxset.results, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: maxset.status, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: maxset.requests, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: maxset.state, patternType: literal}
        operations: [Read, Write, DescribeConfigs]
      - resource: {type: topic, name: maxset.rejected, patternType: literal}
        operations: [Write]
      - resource: {type: group, name: maxset, patternType: literal}
        operations: [Read]
      - resource: {type: transactionalId, name: maxset., patternType: prefix}
        operations: [Write]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: maxset-client
  labels:
    strimzi.io/cluster: kafka
spec:
  authentication:
    type: scram-sha-512
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: maxset.results, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: maxset.status, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: maxset.requests, patternType: literal}
        operations: [Write]
