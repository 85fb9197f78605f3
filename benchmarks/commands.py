"""Times a command from start to exit."""

import os
import re
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Timed(NamedTuple):
    seconds: float
    mib: float
    output: bytes
    cpu_seconds: float


def mib_of(pid, which):
    """`VmRSS`, or its peak `VmHWM`. A process that is exiting has neither."""
    found = re.search(rf"{which}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def timed(command, environment=None):
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=subprocess.DEVNULL, env=os.environ | (environment or {})
        )
        # The peak that `wait4` reports starts at this process's own.
        peak, exited = 0, os.pidfd_open(process.pid)
        while not select.select([exited], [], [], 0.02)[0]:
            peak = max(peak, mib_of(process.pid, "VmHWM"))
        seconds = time.perf_counter() - began
        os.close(exited)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Timed(seconds, peak, output.read(), usage.ru_utime + usage.ru_stime)


def timed_check(runs, *arguments):
    done = timed([Path(sys.executable).with_name("trajeval"), "check", "--format", "json", *arguments])
    if (verdicts := done.output.count(b"\n")) != runs:
        raise SystemExit(f"check gave {verdicts} verdicts, not {runs}")
    return done
