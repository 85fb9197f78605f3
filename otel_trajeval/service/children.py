"""Starts a module in a process of its own, and talks to it."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

_PR_SET_PDEATHSIG = 1


class Channel:
    """Pickles go straight to the socket, so a large run is not copied on its way."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._file = connection, connection.makefile("rwb", 1 << 16)

    def send(self, message: object) -> None:
        pickle.dump(message, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()

    def receive(self) -> Any:
        return pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        self._connection.close()


def start_child(module: str, timeout: float) -> tuple[subprocess.Popen[bytes], Channel]:
    """On Linux the child ends with the thread that started it. `timeout` is for each wait on the channel."""
    ours, theirs = socket.socketpair()
    ours.settimeout(timeout)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, which still needs its children
        )
    return process, Channel(ours)


def channel_to_parent() -> Channel:
    """The child calls this first."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to every process of the service
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.set_inheritable(int(sys.argv[1]), False)
    return Channel(socket.socket(fileno=int(sys.argv[1])))
