"""Model APIs, one per file."""
