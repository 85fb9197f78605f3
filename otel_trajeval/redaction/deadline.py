"""Bounds the CPU time of redacting one run. The loops ask, since no signal reaches compiled code or a thread."""

import time
from typing import Final

SECONDS, SECONDS_PER_CHARACTER, MAX_SECONDS = 2.0, 1e-6, 10.0
_STEPS_BETWEEN_LOOKS: Final = 200
_CHARACTERS_PER_STEP: Final = 100


class OutOfTime(Exception):
    pass


class Deadline:
    """For one thread. Most runs are redacted before it first looks at the clock."""

    def __init__(self) -> None:
        self.has_passed = False
        self._spent = 0.0
        self._looked_at: float | None = None
        self._steps = self._characters = 0

    def resume(self) -> None:
        """After other work, which does not count."""
        self._looked_at = None

    def allow_for(self, text: str) -> None:
        """Before a text is searched. Raises `OutOfTime`."""
        self._characters += len(text)
        self.step(1 + len(text) // _CHARACTERS_PER_STEP)

    def step(self, count: int = 1) -> None:
        """Raises `OutOfTime`."""
        self._steps += count
        if self._steps >= _STEPS_BETWEEN_LOOKS and not self.has_passed:
            self._steps, now = 0, time.thread_time()
            self._spent += 0.0 if self._looked_at is None else now - self._looked_at
            self._looked_at = now
            self.has_passed = self._spent > min(SECONDS + SECONDS_PER_CHARACTER * self._characters, MAX_SECONDS)
        if self.has_passed:
            raise OutOfTime


class NoDeadline(Deadline):
    def step(self, count: int = 1) -> None:
        pass


NO_DEADLINE: Final = NoDeadline()
