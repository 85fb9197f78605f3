"""Fixtures for asserting on an agent's path."""
