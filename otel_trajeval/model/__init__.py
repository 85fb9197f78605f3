"""The values that every other package passes around."""

from otel_trajeval.model.errors import InputError
from otel_trajeval.model.trajectory import Doubt, Gap, Step, Trajectory
from otel_trajeval.model.verdict import Comparison, Dimension, Finding, Level, Opinion, Status, Verdict, Versions

__all__ = [
    "Comparison",
    "Dimension",
    "Doubt",
    "Finding",
    "Gap",
    "InputError",
    "Level",
    "Opinion",
    "Status",
    "Step",
    "Trajectory",
    "Verdict",
    "Versions",
]
