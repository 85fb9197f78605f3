"""Takes spans from the Collector's Kafka topic."""
