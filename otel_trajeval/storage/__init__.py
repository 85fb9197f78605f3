"""What the service keeps on its own disk."""
