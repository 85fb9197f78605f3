"""The query process, which is started as `python -m` of this module. It ends when its socket is closed."""

import os
import pickle
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from otel_trajeval.console.answers import answer
from otel_trajeval.console.messages import HEAD, Request, framed
from otel_trajeval.console.store import Store
from otel_trajeval.telemetry.logs import log_at

_AT_ONCE = 3


def main() -> None:
    # Where memory runs out, this is the process to end, and not the one that takes the traces.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    connection = socket.socket(fileno=int(sys.argv[1]))
    incoming, sending = connection.makefile("rb"), threading.Lock()

    def receive() -> Any:
        size = int.from_bytes(incoming.read(HEAD))
        return pickle.loads(incoming.read(size))

    def reply(number: int, request: Request) -> None:
        message = framed((number, answer(store, request)))
        with sending:
            connection.sendall(message)

    with suppress(EOFError, OSError, pickle.UnpicklingError):
        settings, evaluator, path, level = receive()
        log_at(level)
        store, pool = Store(settings, evaluator, path), ThreadPoolExecutor(_AT_ONCE)
        while True:
            pool.submit(reply, *receive())
    os._exit(0)  # without waiting for a query that nobody will read


if __name__ == "__main__":
    main()
