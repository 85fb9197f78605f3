"""Runs one command, and outlives every process that it starts. A program of its own: `reaper.py LIFELINE COMMAND`.

The lifeline is a pipe from the gate. It closes at the timeout, and also when the gate is killed.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 2  # seconds in which to flush spans
_ROUNDS = 20


def supervise(lifeline: int, command: str) -> int:
    if sys.platform == "linux":
        # A process that detaches itself, as a daemon does, then becomes our child and not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    child = subprocess.Popen(command, shell=True, process_group=0)

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (child.wait, lambda: os.read(lifeline, 1)):
        threading.Thread(target=end_after, args=(wait,), daemon=True).start()
    over.wait()
    status = -signal.SIGTERM if child.returncode is None else child.returncode
    _end_descendants()
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)  # for systems where orphans are not ours
    return 128 - status if status < 0 else status


def _end_descendants() -> None:
    """In rounds, as one may start another meanwhile."""
    for number in (signal.SIGTERM, *[signal.SIGKILL] * _ROUNDS):
        alive = psutil.Process().children(recursive=True)
        if not alive:
            return
        for process in alive:
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(alive, _GRACE if number == signal.SIGTERM else 0.1)


if __name__ == "__main__":
    sys.exit(supervise(int(sys.argv[1]), sys.argv[2]))
