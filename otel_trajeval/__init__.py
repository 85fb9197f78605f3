"""Checks and judges the paths that AI agents take, from their OpenTelemetry traces."""

__version__ = "0.1.0"
