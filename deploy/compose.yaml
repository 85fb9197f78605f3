# One process: docker compose -f deploy/compose.yaml up --build
name: trajeval
include: [compose.backends.yaml]

services:
  trajeval:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      TRAJEVAL_SAMPLING: ${TRAJEVAL_SAMPLING:-100}  # so that a trial shows scores; 1 to 5 is usual
      TRAJEVAL_TRACE_EXPORTERS: "[otlp_grpc/traces]"
      TRAJEVAL_CONSOLE: 0.0.0.0:8470
      TRAJEVAL_CONSOLE_ANONYMOUS: "true"  # its port is published on loopback alone
    volumes:
      # Folders, since an editor replaces a file and a mount of it would keep the old one.
      - ../config:/etc/trajeval/policy:ro
      - ../goldens:/etc/trajeval/goldens:ro
      - trajeval:/var/lib/trajeval
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:8470:8470"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  trajeval:
