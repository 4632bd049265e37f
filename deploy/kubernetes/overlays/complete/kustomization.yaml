apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# Strimzi's operators watch the cluster's own namespace, and put the Secrets there.
namespace: kafka

resources:
  - ../../base

components:
  - ../../components/sasl-tls
  - ../../components/strimzi
  - ../../components/pod-monitor
  - ../../components/keda
  - ../../components/keda-sasl-tls

configMapGenerator:
  - name: maxset
    behavior: merge
    literals:
      - MAXSET_BOOTSTRAP=kafka-kafka-bootstrap.kafka.svc:9093
