"""The one engine: every command and the service go from spans to a verdict here."""

from otel_trajeval.evaluation.evaluator import Checked, Evaluator

__all__ = ["Checked", "Evaluator"]
