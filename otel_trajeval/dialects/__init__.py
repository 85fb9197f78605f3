"""Spans to a trajectory. No other package reads span attributes."""

from otel_trajeval.dialects.reader import Reading, read_run

__all__ = ["Reading", "read_run"]
