"""Deterministic checks on a trajectory. These names are the public API for writing one."""

from otel_trajeval.checks.check import Hit, Settings, check
from otel_trajeval.checks.run import Call, Run

__all__ = ["Call", "Hit", "Run", "Settings", "check"]
