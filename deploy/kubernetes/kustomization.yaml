# Needs Kafka, Redis, a bucket and the Secret `trajeval`: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: trajeval
resources: [receivers.yaml, workers.yaml, console.yaml, network-policy.yaml]

images:
  - {name: trajeval, newName: registry.example.com/trajeval, newTag: latest}

configMapGenerator:
  - name: trajeval-environment
    literals:
      - KAFKA_BROKER=kafka:9092
      - REDIS_URL=redis://redis:6379/0
      - TRAJEVAL_HISTORY=s3://trajeval/history
      - AWS_ENDPOINT_URL=http://object-store:8333  # leave it out for AWS
      - AWS_REGION=us-east-1
      - TRAJEVAL_SAMPLING=2
      - TRAJEVAL_CONSOLE_URL=http://localhost:8470  # by kubectl port-forward; or the address of your ingress
  # With no hash in its name, a changed policy reaches running pods, which reload it.
  - name: trajeval-policy
    files: [policy.yaml]
    options: {disableNameSuffixHash: true}
  # List your goldens under `files`.
  - name: trajeval-goldens

patches:
  - {path: pod.yaml, target: {kind: StatefulSet}}
