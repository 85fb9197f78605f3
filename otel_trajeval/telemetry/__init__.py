"""The metrics, events and logs that the service emits."""
