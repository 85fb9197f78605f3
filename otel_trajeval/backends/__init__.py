"""Kafka and Redis, which replicas share in place of their own SQLite files."""
