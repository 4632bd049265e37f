apiVersion: apps/v1
kind: Deployment
metadata:
  name: maxset
spec:
  template:
    spec:
      containers:
        - name: worker
          volumeMounts:
            - name: credentials
              mountPath: /etc/maxset
              readOnly: true
      volumes:
        - name: credentials
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: maxset-worker
                  items: [{key: password, path: password}]
              - secret:
                  name: kafka-cluster-ca-cert
                  items: [{key: ca.crt, path: ca.crt}]
