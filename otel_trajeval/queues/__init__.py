"""Carries sampled runs to judge workers."""
