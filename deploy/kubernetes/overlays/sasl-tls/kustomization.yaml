apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../base

components:
  - ../../components/sasl-tls

configMapGenerator:
  - name: maxset
    behavior: merge
    literals:
      - MAXSET_BOOTSTRAP=kafka-kafka-bootstrap.kafka.svc:9093
