"""Turns traces into verdicts and what follows from them, beside the thread that acknowledges requests."""
