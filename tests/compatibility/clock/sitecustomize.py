"""Starts a process's wall clock at `CLOCK_STARTS_AT`, so that what a release stored has not expired yet."""

import os
import time

_real_ns = time.time_ns
_offset_ns = int(float(os.environ["CLOCK_STARTS_AT"]) * 1e9) - _real_ns()

time.time_ns = lambda: _real_ns() + _offset_ns
time.time = lambda: time.time_ns() / 1e9
