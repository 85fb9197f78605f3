"""A checker in a process of its own, which is started as `python -m` of this module."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from typing import Any

from opentelemetry.sdk.resources import Resource

from otel_trajeval.backends.opening import open_ledger
from otel_trajeval.config.loading import Config
from otel_trajeval.policy.time_budget import time_budgets
from otel_trajeval.service.checkers.checker import Checker, LedgerTurn
from otel_trajeval.service.checkers.messages import Checked, CheckerDied, Trace
from otel_trajeval.service.outputs import build_outputs
from otel_trajeval.service.tuning import tune_interpreter
from otel_trajeval.telemetry.logs import log_at

_SILENCE = 300  # seconds after which a child is taken to be stuck
_PR_SET_PDEATHSIG = 1
_ITEMS_AT_ONCE = 16 << 20  # bytes


class _Channel:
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


class Child:
    """The parent's end. On Linux the child ends with the thread that started it. Methods raise `CheckerDied`."""

    def __init__(self, config: Config) -> None:
        self._config, self._checks = config, config.evaluator.checks
        ours, theirs = socket.socketpair()
        ours.settimeout(_SILENCE)
        self._channel = _Channel(ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the parent, which still needs its checkers
            )

    @property
    def process_id(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def set_up(self, resource: Resource) -> None:
        with self._talking():
            self._channel.send((self._config.for_checker(), dict(resource.attributes), resource.schema_url))
            self._channel.receive()

    def check(self, traces: list[Trace], turn: LedgerTurn) -> Checked:
        """Empties `traces`, so that only one process holds their spans."""
        channel, checks = self._channel, self._config.evaluator.checks
        with self._talking():
            channel.send((None if checks is self._checks else checks, traces))
            self._checks = checks
            traces.clear()
            answer: Checked | None = channel.receive()
            if answer is None:
                with turn():
                    channel.send(None)
                    channel.receive()
                answer = channel.receive()
            assert answer is not None
            while items := channel.receive():
                answer.items += items
            return answer

    def kill(self) -> None:
        """Any thread may call it."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._channel.close()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise CheckerDied(f"it was silent for {_SILENCE} s") from None
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            code = self._process.returncode or 0
            raise CheckerDied(f"signal {-code} ended it" if code < 0 else f"it exited with status {code}") from None


@contextmanager
def _turn(channel: _Channel) -> Iterator[None]:
    channel.send(None)
    channel.receive()
    yield
    channel.send(None)


def _check_next(channel: _Channel, config: Config, checker: Checker) -> None:
    checks, traces = channel.receive()
    if checks is not None:
        config.evaluator.use_checks(checks)
    checked = checker.check(traces, partial(_turn, channel))
    del traces
    for outcome in checked.outcomes:
        if outcome.tally:
            outcome.tally.drop_content()
    # A few at a time, so that a large run's kept spans are never whole in both processes.
    items, checked.items = checked.items, []
    channel.send(checked)
    while items:
        count = 1 + bisect_left(list(accumulate(len(item.payload) for item in items)), _ITEMS_AT_ONCE)
        channel.send(items[:count])
        del items[:count]
    channel.send([])


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to every process of the service
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = _Channel(socket.socket(fileno=int(sys.argv[1])))
    os.set_inheritable(int(sys.argv[1]), False)
    with suppress(EOFError, ConnectionError), time_budgets():  # the parent is gone
        config, attributes, schema_url = channel.receive()
        log_at(config.log_level)
        settings = config.processor
        outputs = build_outputs(config, Resource(attributes, schema_url))
        checker = Checker(config, open_ledger(settings.queue, settings.storage), outputs)
        tune_interpreter(map_from=1 << 20)
        channel.send(None)
        while True:
            _check_next(channel, config, checker)


if __name__ == "__main__":
    main()
