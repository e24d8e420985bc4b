apiVersion: batch/v1
kind: Job
metadata: { name: catalog-migrate-0-3-0 }
spec:
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      containers:
        - name: migrate
          image: catalog:0.3.0
          args: [migrate]
          envFrom: [{ secretRef: { name: catalog } }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: catalog }
spec:
  replicas: 3
  strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector: { matchLabels: { app: catalog } }
  template:
    metadata: { labels: { app: catalog } }
    spec:
      terminationGracePeriodSeconds: 20
      enableServiceLinks: false # A Service named "metrics" would overwrite METRICS_PORT.
      containers:
        - name: api
          image: catalog:0.3.0
          envFrom: [{ secretRef: { name: catalog } }]
          env: [{ name: SHUTDOWN_DELAY, value: 5s }]
          ports: [{ name: http, containerPort: 3000 }, { name: metrics, containerPort: 9090 }]
          startupProbe:
            { httpGet: { path: /health/live, port: http }, periodSeconds: 2, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /health/live, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /health/ready, port: http }, periodSeconds: 2 }
          resources: { requests: { cpu: 500m, memory: 256Mi }, limits: { memory: 768Mi } }
          securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true }
---
apiVersion: v1
kind: Service
metadata: { name: catalog }
spec:
  selector: { app: catalog }
  ports: [{ name: http, port: 80, targetPort: http }]
