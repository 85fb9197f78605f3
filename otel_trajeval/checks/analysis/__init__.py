"""What several checks need to work out about a run."""
