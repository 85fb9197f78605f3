"""The guard in an agent's own process."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

from otel_trajeval.checks.check import Check
from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Checker, Document
from otel_trajeval.documents.given import document_from, path_from, wrong_type
from otel_trajeval.guard import engine
from otel_trajeval.guard.decision import Decision
from otel_trajeval.guard.reservations import Reservation
from otel_trajeval.guard.run import GuardedRun
from otel_trajeval.model import InputError, Step, Trajectory
from otel_trajeval.policy.loading import policy_from
from otel_trajeval.storage.ledger import SqliteLedger


class Guard:
    """One serves every run of a process, on any thread."""

    def __init__(
        self,
        policy: str | PathLike[str] | Mapping[str, Any],
        *,
        ledger: str | PathLike[str] | Mapping[str, Any] | None = None,
        hash_key: str = "",
        shadow: bool = False,
        checks: Iterable[Check] = (),
    ) -> None:
        """Raises `InputError`.

        `ledger` is an SQLite file, a Redis URL, or the settings of `queue.redis`. By default it is in memory.
        `checks` are your own, declared with `beforehand=True`.
        """
        own = list(checks)
        if policy is None:
            raise wrong_type("policy", "a path or a mapping", policy)
        if not all(isinstance(check, Check) and check.beforehand for check in own):
            raise InputError("checks: declare each with otel_trajeval.checks.check(..., beforehand=True)")
        self._checks = CheckSet(policy_from(policy), own)
        self._place, self._key, self._shadow = ledger, hash_key, shadow
        self._ledgers = {os.getpid(): _open_ledger(ledger)}
        self._lock = threading.Lock()

    def enforced(self, service: str | None = None) -> list[str]:
        """The names of the checks, rules and limits that it applies."""
        return [check.name for check, _ in self._checks.for_guard(service).checks]

    def start(
        self,
        *,
        agent: str | None = None,
        query: str | None = None,
        service: str | None = None,
        tenant: str | None = None,
        conversation_id: str | None = None,
        history: GuardedRun | Trajectory | Sequence[Any] | None = None,
        instructions: str | Sequence[str] = (),
        service_version: str | None = None,
        environment: str | None = None,
        task_id: str | None = None,
        trace_id: str | None = None,
    ) -> GuardedRun:
        """`history` is the earlier turns: the previous run, a trajectory or chat messages. Raises `InputError`."""
        given = {
            "query": query, "service": service, "tenant": tenant, "conversation_id": conversation_id,
            "instructions": [instructions] if isinstance(instructions, str) else instructions,
            "service_version": service_version, "environment": environment, "task_id": task_id, "trace_id": trace_id,
        }  # fmt: skip
        fields = {key: value for key, value in given.items() if value is not None}
        run = Checker(document_from({**fields, "steps": []}, "start")).require(Trajectory)
        if earlier := _earlier_turns(history, agent):
            said = [Step("user_message", "user", "user", output=earlier.query)] if earlier.query else []
            run.history = [*earlier.history, *said, *earlier.steps]
            run.instructions = run.instructions or earlier.instructions
            run.gaps = ["history"] if earlier.structural_gaps or "history" in earlier.gaps else []
        return GuardedRun(run, agent, self._checks.for_guard(service).policy, self._decide, self._ledger)

    def close(self) -> None:
        if ledger := self._ledgers.get(os.getpid()):
            ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decide(self, question: engine.Question) -> tuple[Decision, Reservation]:
        return engine.decide(self._checks, self._ledger(), self._key, question, shadow=self._shadow)

    def _ledger(self) -> Ledger:
        """A connection must not cross a fork, and servers fork their workers after the application is loaded."""
        if (process := os.getpid()) not in self._ledgers:
            with self._lock:
                if process not in self._ledgers:
                    self._ledgers[process] = _open_ledger(self._place)
        return self._ledgers[process]


def _open_ledger(place: object) -> Ledger:
    if isinstance(place, str) and "://" in place:
        place = {"url": place}
    if not isinstance(place, Mapping):
        return SqliteLedger(None if place is None else path_from(place, "ledger", "a path, a URL or a mapping"))
    from otel_trajeval.queues.settings import RedisSettings, require_clients

    settings = Checker(Document("ledger", dict(place))).require(RedisSettings)
    require_clients("Redis")
    from otel_trajeval.backends.redis import RedisLedger

    return RedisLedger(settings)


def _earlier_turns(history: object, agent: str | None) -> Trajectory | None:
    if isinstance(history, GuardedRun):
        return history.trajectory
    if isinstance(history, Trajectory) or not history:
        return history if isinstance(history, Trajectory) else None
    from otel_trajeval.guard.requests import read_earlier_steps

    return read_earlier_steps(document_from(history, "history"), agent)
