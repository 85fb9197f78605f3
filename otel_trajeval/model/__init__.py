"""The values that every other package passes around."""

from otel_trajeval.model.errors import InputError
from otel_trajeval.model.trajectory import Doubt, Gap, Step, Trajectory
from otel_trajeval.model.verdict import Dimension, Finding, Level, Status, Verdict, Versions

__all__ = [
    "Dimension",
    "Doubt",
    "Finding",
    "Gap",
    "InputError",
    "Level",
    "Status",
    "Step",
    "Trajectory",
    "Verdict",
    "Versions",
]
