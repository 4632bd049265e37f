# Lets KEDA sign in as the worker does. List it after sasl-tls and keda.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - trigger-authentication.yaml

patches:
  - target: {kind: ScaledObject, name: maxset}
    patch: |-
      - {op: add, path: /spec/triggers/0/authenticationRef, value: {name: maxset}}
      - {op: add, path: /spec/triggers/0/metadata/sasl, value: scram_sha512}
      - {op: add, path: /spec/triggers/0/metadata/tls, value: enable}
