"""A checker in a process of its own, which is started as `python -m` of this module."""

import pickle
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate

from opentelemetry.sdk.resources import Resource

from otel_trajeval.backends.opening import open_ledger
from otel_trajeval.config.loading import Config
from otel_trajeval.policy.time_budget import time_budgets
from otel_trajeval.service.checkers.checker import Checker, LedgerTurn
from otel_trajeval.service.checkers.messages import Checked, CheckerDied, Trace
from otel_trajeval.service.children import Channel, channel_to_parent, start_child
from otel_trajeval.service.outputs import build_outputs
from otel_trajeval.service.tuning import tune_interpreter
from otel_trajeval.telemetry.logs import log_at

_SILENCE = 300  # seconds after which a child is taken to be stuck
_ITEMS_AT_ONCE = 16 << 20  # bytes


class Child:
    """The parent's end. On Linux the child ends with the thread that started it. Methods raise `CheckerDied`."""

    def __init__(self, config: Config) -> None:
        self._config, self._checks = config, config.evaluator.checks
        self._process, self._channel = start_child(__name__, _SILENCE)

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
def _turn(channel: Channel) -> Iterator[None]:
    channel.send(None)
    channel.receive()
    yield
    channel.send(None)


def _check_next(channel: Channel, config: Config, checker: Checker) -> None:
    checks, traces = channel.receive()
    if checks is not None:
        config.evaluator.use_checks(checks)
    checked = checker.check(traces, partial(_turn, channel))
    del traces
    # A few at a time, so that a large run's kept spans are never whole in both processes.
    items, checked.items = checked.items, []
    channel.send(checked)
    while items:
        count = 1 + bisect_left(list(accumulate(len(item.payload) for item in items)), _ITEMS_AT_ONCE)
        channel.send(items[:count])
        del items[:count]
    channel.send([])


def main() -> None:
    channel = channel_to_parent()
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
