"""The running service: its configuration, wiring and lifecycle."""
