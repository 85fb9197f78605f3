"""Makes policies and goldens from runs that were good."""
