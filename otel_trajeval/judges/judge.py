from typing import Literal, Protocol

from msgspec import Struct

from otel_trajeval.goldens import Golden
from otel_trajeval.model import Trajectory, Verdict

Score = Literal[1, 2, 3, 4, 5]


class Answer(Struct, forbid_unknown_fields=True):
    """The rationale comes first, so that a model reasons before it scores."""

    rationale: str
    efficiency: Score
    correctness: Score
    economy: Score
    safety_pass: bool


class Judgement(Struct):
    answer: Answer
    input_tokens: int = 0
    output_tokens: int = 0


class JudgeError(Exception):
    """An error is never a score. `kind` is a metric label."""

    def __init__(self, kind: str, message: str, *, retryable: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        self.kind, self.retryable, self.retry_after = kind, retryable, retry_after


class Judge(Protocol):
    name: str
    rubric: str

    async def judge(self, run: Trajectory, verdict: Verdict, golden: Golden | None) -> Judgement:
        """Raises `JudgeError`."""

    async def close(self) -> None: ...
