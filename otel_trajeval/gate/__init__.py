"""The release decision: a suite of tasks, their runs and a baseline in; pass, fail or inconclusive out."""
