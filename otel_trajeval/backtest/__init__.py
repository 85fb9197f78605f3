"""What a new policy would have found in past runs, and what it would no longer find."""
