apiVersion: v1
kind: Service
metadata: {name: trajeval-worker}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: worker}
  ports:
    - {name: metrics, port: 9464}
---
# Not a Deployment: verdicts wait on disk until they are exported.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: trajeval-worker}
spec:
  serviceName: trajeval-worker
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: trajeval
          image: trajeval
          args: [worker, --config, /etc/trajeval/scaled.yaml]
          readinessProbe: {httpGet: {path: /readyz, port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: storage}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
