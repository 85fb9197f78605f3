"""The `guard` extension."""
