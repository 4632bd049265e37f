apiVersion: apps/v1
kind: Deployment
metadata:
  name: maxset
  labels:
    app.kubernetes.io/name: maxset
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: maxset
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: maxset
    spec:
      automountServiceAccountToken: false
      # A Service named maxset-something would otherwise add MAXSET_* variables, which are settings.
      enableServiceLinks: false
      # Time to commit the open transaction and leave the group.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: maxset
      containers:
        - name: worker
          image: maxset:0.1.0
          args: [run]
          envFrom:
            - configMapRef:
                name: maxset
          env:
            - name: MAXSET_HTTP_HOST
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: MAXSET_HTTP_PORT
              value: "6066"
          ports:
            - name: http
              containerPort: 6066
          # Five minutes, in case the kernels must be compiled for another CPU.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # For 12 partitions of 100,000 ten-item baskets; docs/operations.md has the rule.
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
