apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml

# The name carries a hash of the settings, so changing one rolls the workers.
configMapGenerator:
  - name: maxset
    literals:
      - MAXSET_BOOTSTRAP=kafka-kafka-bootstrap.kafka.svc:9092
      - MAXSET_TOPIC=transactions
      - MAXSET_NAME=maxset
      - MAXSET_WINDOW=100000
      - MAXSET_THREADS=2
