"""Ways in for OTLP."""
