"""The programs that work on recorded runs."""
