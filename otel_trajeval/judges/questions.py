"""The yes-or-no questions that a model judge is asked beside the scores."""

import re
from collections.abc import Collection, Mapping

# Each already names a score, an event, a column of the label sheet or a figure of the gate.
_RESERVED = frozenset(
    {"grounded", "success_criteria", "efficiency", "correctness", "economy", "safe", "safety_pass"}
    | {"checks", "judge", "withdrawal", "issue"}
    | {"run", "risk", "why", "drawn", "rater", "notes", "request", "steps", "answer", "findings"}
    | {"task_success", "passed", "recovery_success", "evidence_coverage", "tool_calls", "p95_latency", "tokens", "cost"}
)
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
MAX_QUESTIONS, MAX_QUESTION_CHARS = 20, 4000


def validate_names(questions: Collection[str]) -> None:
    """A name is a metric label, so names are few and plain. Raises `ValueError`."""
    if len(questions) > MAX_QUESTIONS:
        raise ValueError(f"there are {len(questions)} questions; the limit is {MAX_QUESTIONS}")
    for name in questions:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(
                f"the question name {str(name)[:60]!r} must start with a letter, "
                "and have at most 40 lower-case letters, digits and underscores"
            )
        if name in _RESERVED:
            raise ValueError(f"the question name {name!r} is reserved; choose another")


def validate_questions(questions: Mapping[str, str]) -> None:
    validate_names(questions)
    for name, text in questions.items():
        if not 0 < len(text.strip()) <= MAX_QUESTION_CHARS:
            raise ValueError(f"the question {name} must have 1 to {MAX_QUESTION_CHARS:,} characters")
