"""Spans to a trajectory. No other package reads span attributes."""

from otel_trajeval.dialects.bounded import read_bounded, use_bounded
from otel_trajeval.dialects.classifier import Classifier
from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.reader import Reading, read_run, read_ties

__all__ = ["Classifier", "EvidenceNames", "Reading", "read_bounded", "read_run", "read_ties", "use_bounded"]
