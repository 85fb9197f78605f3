"""Masks secrets and personal data in whatever leaves the checks."""
