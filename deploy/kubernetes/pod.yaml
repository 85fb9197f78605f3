# What receivers and workers have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30  # above shutdown_timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trajeval
          envFrom:
            - configMapRef: {name: trajeval-environment}
            - secretRef: {name: trajeval}
          ports:
            - {name: metrics, containerPort: 9464}
            - {name: health, containerPort: 13133}
          # A large journal takes a while to read back.
          startupProbe: {httpGet: {path: /livez, port: health}, periodSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: health}, timeoutSeconds: 5, failureThreshold: 12}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: storage, mountPath: /var/lib/trajeval}
            - {name: policy, mountPath: /etc/trajeval/policy}
            - {name: goldens, mountPath: /etc/trajeval/goldens}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: policy, configMap: {name: trajeval-policy}}
        - {name: goldens, configMap: {name: trajeval-goldens}}
        - {name: tmp, emptyDir: {}}
