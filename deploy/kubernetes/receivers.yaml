apiVersion: v1
kind: Service
metadata: {name: trajeval-receiver}
spec:
  clusterIP: None  # the Collector's load balancer needs each pod's address
  selector: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: receiver}
  ports:
    - {name: otlp-grpc, port: 4317}
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: trajeval-receiver}
spec:
  serviceName: trajeval-receiver
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: receiver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: receiver}
    spec:
      containers:
        - name: trajeval
          image: trajeval
          args: [serve, --config, /etc/trajeval/scaled.yaml]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
          # Not /readyz: an outage of Kafka must not stop the checks.
          readinessProbe: {httpGet: {path: /readyz/intake, port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
  volumeClaimTemplates:
    - metadata: {name: storage}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: trajeval-receiver}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: receiver}
