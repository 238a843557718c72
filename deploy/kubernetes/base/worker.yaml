apiVersion: apps/v1
kind: Deployment
metadata:
  name: geoatf-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: geoatf-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: geoatf-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named geoatf would otherwise set GEOATF_PORT
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: compiled, emptyDir: {sizeLimit: 256Mi}}
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
        - {name: kafka, secret: {secretName: geoatf-kafka, optional: true}}
      containers:
        - name: worker
          image: geoatf:0.1.0
          args: [serve]
          envFrom:
            - configMapRef: {name: geoatf}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: compiled, mountPath: /var/cache/geoatf}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /etc/geoatf, readOnly: true}
          ports:
            - {name: metrics, containerPort: 9464}
          resources:
            # Flow memory grows for weeks, so the request is the limit.
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: geoatf-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: geoatf-worker}
