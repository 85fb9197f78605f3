"""Scores a run beside its golden."""
