# Label the Collector's namespace trajeval/sends=true, Prometheus's trajeval/scrapes=true, and that of an ingress
# for the console trajeval/reads=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: trajeval}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: trajeval}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {trajeval/sends: "true"}}}]
      ports: [{port: 4317}]
    - from: [{namespaceSelector: {matchLabels: {trajeval/scrapes: "true"}}}]
      ports: [{port: 9464}]
    - from: [{namespaceSelector: {matchLabels: {trajeval/reads: "true"}}}]
      ports: [{port: 8470}]
  egress:
    # DNS, Kafka, Redis, the object store and OTLP, within the cluster.
    - to: [{namespaceSelector: {}}]
      ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 9092}, {port: 6379}, {port: 8333}, {port: 4317}]
---
# Only workers, which hold no raw content, may reach a judge.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: trajeval-judge}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: trajeval, app.kubernetes.io/component: worker}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
