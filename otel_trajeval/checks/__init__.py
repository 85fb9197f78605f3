"""Deterministic checks on a trajectory. These names are the public API for writing one."""

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run

__all__ = ["Call", "Hit", "Run", "Settings", "check"]
