# SCRAM over TLS. Expects two Secrets: maxset-worker (password) and kafka-cluster-ca-cert (ca.crt).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: maxset
    behavior: merge
    literals:
      - MAXSET_SASL_MECHANISM=SCRAM-SHA-512
      - MAXSET_SASL_USERNAME=maxset-worker
      - MAXSET_SASL_PASSWORD_FILE=/etc/maxset/password
      - MAXSET_TLS_CA=/etc/maxset/ca.crt

patches:
  - path: mount-secrets.yaml
