apiVersion: apps/v1
kind: Deployment
metadata:
  name: geoatf-alerts
spec:
  # It reads all forecasts, and a second one refuses to start.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: geoatf-alerts}
  template:
    metadata:
      labels: {app.kubernetes.io/name: geoatf-alerts}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9465"}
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
        - name: alerts
          image: geoatf:0.1.0
          args: [alerts]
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
            - {name: metrics, containerPort: 9465}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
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
