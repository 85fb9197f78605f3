"""Deterministic checks on a trajectory, and the policy that configures them."""

from otel_trajeval.checks.policy import Policy
from otel_trajeval.checks.rulebook import Rulebook, load_policy

__all__ = ["Policy", "Rulebook", "load_policy"]
