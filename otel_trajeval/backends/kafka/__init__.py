"""Kafka through aiokafka, which the `kafka` extra installs."""
