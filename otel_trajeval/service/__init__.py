"""The running service: its wiring and lifecycle."""
