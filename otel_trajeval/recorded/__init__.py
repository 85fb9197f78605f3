"""Recorded runs: from files, or from what a service kept."""
