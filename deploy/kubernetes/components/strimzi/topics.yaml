apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-results
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.results
  partitions: 1
  replicas: 3
  config:
    cleanup.policy: compact,delete
    retention.ms: "604800000"
    segment.bytes: "52428800"
    segment.ms: "600000"
    min.cleanable.dirty.ratio: "0.3"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-status
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.status
  partitions: 1
  replicas: 3
  config:
    cleanup.policy: compact,delete
    retention.ms: "3600000"
    segment.bytes: "52428800"
    segment.ms: "600000"
    min.cleanable.dirty.ratio: "0.3"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-requests
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.requests
  partitions: 1
  replicas: 3
  config:
    cleanup.policy: delete
    retention.ms: "3600000"
    message.timestamp.type: LogAppendTime
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-state
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.state
  partitions: 12 # as many as the input topic has
  replicas: 3
  config:
    cleanup.policy: compact
    delete.retention.ms: "3600000"
    segment.bytes: "52428800"
    segment.ms: "600000"
    min.cleanable.dirty.ratio: "0.3"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-rejected
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.rejected
  partitions: 1
  replicas: 3
  config:
    cleanup.policy: delete
    retention.ms: "604800000"
