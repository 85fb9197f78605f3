"""Ways out for metrics, events and kept traces."""
