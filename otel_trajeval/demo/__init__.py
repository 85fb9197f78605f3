"""`trajeval demo`, and the recorded runs that it sends."""
