# A Collector, two receivers, Kafka, Redis, two workers and the console:
#   export TRAJEVAL_TOKEN=$(openssl rand -hex 32) TRAJEVAL_HASH_KEY=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.scaled.yaml up --build
name: trajeval-scaled
include: [compose.backends.yaml]

x-trajeval: &trajeval
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    TRAJEVAL_TOKEN: ${TRAJEVAL_TOKEN:?set it to a long random text}
    TRAJEVAL_HASH_KEY: ${TRAJEVAL_HASH_KEY:?set it to a long random text, and keep it}
    TRAJEVAL_HISTORY: /var/lib/trajeval-history
    TRAJEVAL_SAMPLING: ${TRAJEVAL_SAMPLING:-100}  # so that a trial shows scores; 1 to 5 is usual
    TRAJEVAL_TRACE_EXPORTERS: "[otlp_grpc/traces]"
  depends_on:
    topics: {condition: service_completed_successfully}
    redis: {condition: service_started}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  restart: unless-stopped
x-policy: &policy ../config:/etc/trajeval/policy:ro
x-goldens: &goldens ../goldens:/etc/trajeval/goldens:ro
x-history: &history history:/var/lib/trajeval-history
x-receiver: &receiver
  <<: *trajeval
  command: [serve, --config, /etc/trajeval/scaled.yaml]
  networks: {default: {aliases: [trajeval, trajeval-receiver]}}

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.164.0
    command: [--config=/etc/collector/receiver.yaml, --config=/etc/collector/replicas.yaml]
    environment:
      TRAJEVAL_TOKEN: ${TRAJEVAL_TOKEN}
    volumes: ["./collector:/etc/collector:ro"]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on:
      receiver-1: {condition: service_healthy}
      receiver-2: {condition: service_healthy}

  # Two services, as each needs a journal of its own.
  receiver-1:
    <<: *receiver
    volumes: [*policy, *goldens, *history, "receiver-1:/var/lib/trajeval"]
  receiver-2:
    <<: *receiver
    volumes: [*policy, *goldens, *history, "receiver-2:/var/lib/trajeval"]

  worker:
    <<: *trajeval
    command: [worker, --config, /etc/trajeval/scaled.yaml]
    deploy: {replicas: 2}
    networks: {default: {aliases: [trajeval]}}
    volumes: [*policy, *goldens, *history, "workers:/var/lib/trajeval"]

  console:
    <<: *trajeval
    command: [console, --config, /etc/trajeval/scaled.yaml]
    depends_on: []
    volumes: [*policy, *goldens, *history]
    ports: ["127.0.0.1:8470:8470"]
    healthcheck: {test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8470))"]}

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  topics:
    image: apache/kafka:4.1.0
    entrypoint:
      - sh
      - -ec
      - >-
        for topic in trajeval.runs trajeval.runs.dead; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --partitions 6 --topic $$topic;
        done
    depends_on: [kafka]

  redis:
    image: redis:8.2
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]

volumes:
  receiver-1:
  receiver-2:
  workers:
  history:
  kafka:
  redis:
