"""Divides the assembler's room and the checkers' time among services, so that one of them cannot crowd out the rest."""

from collections import deque
from typing import Final

from otel_trajeval.assembly.open_run import OpenRun, Share, Usage
from otel_trajeval.assembly.settings import AssemblySettings

_MAX_SHARES: Final = 256
_KEPT_FOR: Final = 3600  # seconds that an empty share outlasts newcomers
_TURN: Final = 32  # runs that one service may close before the next has its turn
_NEAR: Final = 0.9


class Shares:
    def __init__(self, settings: AssemblySettings, max_stored: int) -> None:
        self._settings, self._max_stored = settings, max_stored
        self._by_service: dict[str | None, Share] = {}
        self._turns: deque[Share] = deque()
        self._taken = self.waiting = 0
        self.usage, self.staying = Usage(), Usage()

    def of(self, service: str | None, now: float) -> Share:
        share = self._by_service.get(service)
        if share is None and service is not None and len(self._turns) >= _MAX_SHARES and not self._drop_one(now):
            return self.of(None, now)
        if share is None:
            share = self._by_service[service] = Share(service, now)
            self._turns.append(share)
        share.used_at = now
        share.clock.advance(now)
        return share

    def account(self, run: OpenRun, sign: int) -> None:
        memory, stored = sign * run.memory, sign * run.stored
        self.usage.add(sign, memory, stored)
        run.share.usage.add(sign, memory, stored)
        if not run.is_closing:
            self.staying.add(sign, memory, stored)
            run.share.staying.add(sign, memory, stored)

    def start_waiting(self, run: OpenRun) -> None:
        run.share.waiting[run.trace_id] = run
        self.waiting += 1

    def stop_waiting(self, run: OpenRun) -> bool:
        was_waiting = run.share.waiting.pop(run.trace_id, None) is not None
        self.waiting -= was_waiting
        return was_waiting

    def load(self, usage: Usage) -> float:
        """1 is the limit."""
        settings = self._settings
        return max(
            usage.runs / settings.max_open_runs, usage.memory / settings.max_memory, usage.stored / self._max_stored
        )

    def are_largest(self, shares: set[Share]) -> bool:
        most = max([self.load(share.usage) for share in self._turns])
        return all(self.load(share.usage) >= _NEAR * most for share in shares)

    def largest(self) -> Share | None:
        """Of those with a run that can be closed."""
        found: Share | None = None
        for share in self._turns:
            if (share.settling or share.waiting) and (not found or self.load(share.staying) > self.load(found.staying)):
                found = share
        return found

    def next_quiet(self, seconds: float, now: float, *, waiting: bool) -> OpenRun | None:
        """A run that has been quiet for that long. Services take turns."""
        turns = self._turns
        if self._taken >= _TURN:
            self._next_turn()
        for _ in range(len(turns)):
            share = turns[0]
            queue = share.waiting if waiting else share.settling
            if queue:
                share.clock.advance(now)
                run = next(iter(queue.values()))
                if run.quiet_for >= seconds:
                    self._taken += 1
                    return run
            self._next_turn()
        return None

    def _next_turn(self) -> None:
        self._turns.rotate(-1)
        self._taken = 0

    def _drop_one(self, now: float) -> bool:
        for share in self._turns:
            if not share.usage.runs and now - share.used_at >= _KEPT_FOR:
                self._turns.remove(share)
                del self._by_service[share.service]
                return True
        return False
