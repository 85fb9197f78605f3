apiVersion: v1
kind: Service
metadata: {name: trajeval-console}
spec:
  selector: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8470}
---
# All that it shows and stores is in the bucket.
apiVersion: apps/v1
kind: Deployment
metadata: {name: trajeval-console}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: console}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trajeval
          image: trajeval
          args: [console, --config, /etc/trajeval/scaled.yaml]
          envFrom:
            - configMapRef: {name: trajeval-environment}
            - secretRef: {name: trajeval}
          ports:
            - {name: http, containerPort: 8470}
          readinessProbe: {tcpSocket: {port: http}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/trajeval/policy}
            - {name: goldens, mountPath: /etc/trajeval/goldens}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: policy, configMap: {name: trajeval-policy}}
        - {name: goldens, configMap: {name: trajeval-goldens}}
        - {name: tmp, emptyDir: {}}
