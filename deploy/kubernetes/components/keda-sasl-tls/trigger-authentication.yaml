apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: maxset
spec:
  env:
    - {parameter: username, name: MAXSET_SASL_USERNAME, containerName: worker}
  secretTargetRef:
    - {parameter: password, name: maxset-worker, key: password}
    - {parameter: ca, name: kafka-cluster-ca-cert, key: ca.crt}
