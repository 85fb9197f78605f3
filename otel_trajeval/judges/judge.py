"""What a judge is given, and what it gives back."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from otel_trajeval.goldens import Golden
from otel_trajeval.model import Opinion, Trajectory, Verdict

Score = Literal[1, 2, 3, 4, 5]
Question = Literal["grounded", "success_criteria"]
MAX_RATIONALE = 4000


class Case(Struct):
    """All of it is redacted."""

    run: Trajectory
    verdict: Verdict
    golden: Golden | None = None
    success_criteria: list[str] = []  # one for each of the task's goldens that has them


class Scores(Struct, forbid_unknown_fields=True):
    """The rationale comes first, so that a model reasons before it scores."""

    rationale: str
    efficiency: Score
    correctness: Score
    economy: Score
    safety_pass: bool
    issues: Any = None  # as the judge gave them


class Judgement(Struct):
    scores: Scores
    opinions: dict[str, Opinion] = {}
    shortened: bool = False


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0


class JudgeError(Exception):
    """An error is never a score. `kind` is a metric label. `usage` is None when the call may have cost anything."""

    def __init__(
        self, kind: str, message: str, *, retryable: bool = False, retry_after: float = 0, usage: Usage | None = None
    ) -> None:
        super().__init__(message)
        self.kind, self.retryable, self.retry_after, self.usage = kind, retryable, retry_after, usage


class OverBudget(JudgeError):
    def __init__(self) -> None:
        super().__init__("budget", "the judge's budget is spent")


class Judge(Protocol):
    name: str  # a model judge's ends in `@` and a hash of all that bears on its scores
    rubric: str
    prompt: str | None

    async def judge(self, case: Case) -> Judgement:
        """Raises `JudgeError`."""

    async def close(self) -> None: ...
