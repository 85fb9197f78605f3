"""Decides on a call before it is made, with the checks that would judge it afterwards."""

from otel_trajeval.guard.decision import Decision
from otel_trajeval.guard.guard import Guard
from otel_trajeval.guard.run import GuardedRun

__all__ = ["Decision", "Guard", "GuardedRun"]
