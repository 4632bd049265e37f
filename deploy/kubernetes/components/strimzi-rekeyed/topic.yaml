apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: maxset-rekeyed
  labels:
    strimzi.io/cluster: kafka
spec:
  topicName: maxset.rekeyed
  partitions: 12 # with MAXSET_GROUP_BY as many as the input topic has, and otherwise 1
  replicas: 3
  config:
    cleanup.policy: delete
    retention.ms: "-1" # the workers delete what they have consumed
    retention.bytes: "-1"
    segment.bytes: "52428800"
    segment.ms: "600000"
