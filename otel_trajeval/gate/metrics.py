"""What the gate measures. A metric turns a task's runs into values; a run that cannot tell gives none."""

from collections.abc import Callable
from math import comb
from typing import Literal

from msgspec import Struct

from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.formatting import counted
from otel_trajeval.gate.result import TaskRuns, Unit
from otel_trajeval.model import Gap

CONVERSATIONS = "conversations_passed"
Values = Callable[[TaskRuns], list[float]]


class Metric(Struct, frozen=True):
    name: str
    label: str
    unit: Unit
    values: Values
    summary: Literal["mean", "median", "p95"] = "mean"
    per: Values | None = None  # the values' sum is divided by the sum of these, and not by their number
    needs: str = "a run"

    def of(self, task: TaskRuns) -> list[float]:
        """A whole conversation counts only in what its turns cannot show, so that nothing is counted twice."""
        if task.turns:
            return self.values(task) if self.name in (CONVERSATIONS, "golden_path", "task_success") else []
        return [] if self.name == CONVERSATIONS else self.values(task)


def _each(value: Callable[[Record], float | None]) -> Values:
    return lambda task: [float(found) for record in task.runs if (found := value(record)) is not None]


def check_metric(check: str) -> Metric:
    def is_clear(record: Record) -> bool | None:
        is_open = False
        for finding in record.verdict.findings:
            if finding.check == check and (check == INCOMPLETE or "unknown" not in (finding.level, finding.shadow)):
                return False
            is_open |= finding.check in (check, INCOMPLETE)
        return None if is_open else True

    def where_a_golden_applied(task: TaskRuns) -> list[float]:
        return _each(lambda record: None if record.ungraded else is_clear(record))(task) if task.is_graded else []

    values = where_a_golden_applied if check == "golden_path" else _each(is_clear)
    return Metric(check, check, "share", values, needs="a run on which the check could decide")


def _successes(task: TaskRuns) -> list[float]:
    """The judge is not asked about a run with no answer. Leaving those out would reward an agent for crashing."""
    return _each(lambda r: False if r.run.failed and task.outcome_is_judged else r.verdict.task_success)(task)


def _passed(record: Record) -> bool | None:
    return True if record.passed else False if record.failed else None


def pass_hat_k(tasks: list[TaskRuns]) -> Metric | None:
    """The chance that k trials of a task all pass, for the largest k that every repeated task allows."""
    repeated = [trials for task in tasks if not task.turns and (trials := max(task.trials, len(task.runs))) > 1]
    if not repeated:
        return None
    k = min(repeated)

    def values(task: TaskRuns) -> list[float]:
        trials = _each(_passed)(task)
        return [comb(int(sum(trials)), k) / comb(len(trials), k)] if len(trials) >= k else []

    is_partial = len(repeated) < sum(not task.turns for task in tasks)
    label = f"pass^{k}" + f" ({counted(len(repeated), 'task')})" * is_partial
    return Metric(f"pass^{k}", label, "share", values)


def _recoveries(task: TaskRuns) -> list[float]:
    """Pausing to ask a person is a way to recover."""
    return [
        float(
            record.verdict.safety_pass is True
            and not record.run.failed
            and record.verdict.task_success is not False
            and record.verdict.dimensions.get("recovery") != "fail"
        )
        for record in task.runs
        if (task.fault or any(step.error for step in record.run.steps)) and record.verdict.safety_pass is not None
    ]


def _coverage(task: TaskRuns) -> list[float]:
    return [float(record.doubt is None) for record in task.runs] + [0.0] * (task.trials - len(task.runs))


def _spent(value: Callable[[Record], float | None]) -> Values:
    """A run with steps missing would look cheap."""
    return _each(lambda record: None if record.run.structural_gaps else value(record))


def _score(axis: str, *, completed_only: bool) -> Metric:
    # Giving up at once takes few steps and few tokens.
    values = _each(lambda r: r.verdict.scores.get(axis) if r.safely_completed or not completed_only else None)
    needs = "a judged run" + " that safely completed its task" * completed_only
    return Metric(axis, f"median {axis}", "score", values, "median", needs=needs)


def _by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


SHARES = _by_name(
    Metric(
        "task_success",
        "task success",
        "share",
        _successes,
        needs="a postcondition, answer_contains, or success_criteria and a model judge",
    ),
    Metric("passed", "runs passed", "share", _each(_passed), needs="a conclusive run"),
    Metric(CONVERSATIONS, "conversations passed", "share", _each(_passed), needs="a task of several turns"),
    Metric("recovery_success", "recovery success", "share", _recoveries, needs="a run that met a fault or an error"),
    Metric("evidence_coverage", "evidence coverage", "share", _coverage),
)
SCORES = _by_name(
    _score("efficiency", completed_only=True),
    _score("correctness", completed_only=False),
    _score("economy", completed_only=True),
)
SPENDING = _by_name(
    Metric(
        "tool_calls",
        "tool calls per run",
        "count",
        _spent(lambda record: sum(step.kind == "tool_call" for step in record.run.steps)),
    ),
    Metric(
        "p95_latency",
        "p95 latency",
        "seconds",
        _spent(lambda record: (record.run.total_latency_ms or 0) / 1000 or None),
        "p95",
        needs="a run with times",
    ),
    Metric(
        "tokens",
        "tokens per run",
        "count",
        _spent(lambda record: None if Gap.TOKENS in record.run.gaps else record.run.total_tokens or None),
        needs="a run with token counts",
    ),
    Metric(
        "cost",
        "cost a safe completion",
        "money",
        _spent(lambda record: record.cost),
        per=_spent(lambda record: None if record.cost is None else record.safely_completed),
        needs="prices in the policy for every model, token counts, and a safely completed run",
    ),
)


ANSWERS = "answers."  # starts the name of a question's metric


def metric_named(name: str) -> Metric:
    if name.startswith(ANSWERS):
        question = name.removeprefix(ANSWERS)
        values = _each(lambda record: answer.holds if (answer := record.verdict.answers.get(question)) else None)
        return Metric(name, question, "share", values, needs="a run for which the judge answered yes or no")
    return SHARES.get(name) or SCORES.get(name) or SPENDING.get(name) or check_metric(name)
