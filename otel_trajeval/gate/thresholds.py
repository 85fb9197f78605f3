"""Holds a release to the suite's thresholds."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.gate.comparison import Comparison, Pair
from otel_trajeval.gate.formatting import amount, counted, interval, level, p_value, points
from otel_trajeval.gate.metrics import SHARES, Metric, metric_named
from otel_trajeval.gate.result import Decision, TaskRuns
from otel_trajeval.gate.suite import Limits, Thresholds
from otel_trajeval.model import Status

DEFAULT_CONFIDENCE = 0.95
_EPSILON = 1e-9  # a drop of exactly the limit is within it, however floats round
# Changes that are too large to pass unless they are shown to be chance. Slices are many and small, so theirs is larger.
_LARGE_DROP, _LARGE_DROP_IN_SLICE, _TASKS_LOST_IN_SLICE, _LARGE_RISE = 0.1, 0.2, 4, 0.5


class Threshold(Struct, frozen=True):
    section: str
    metric: Metric
    limit: float
    slice: str | None
    inherited: bool = False  # the suite set it for the whole, and it holds for each slice too
    confidence: float | None = None  # of the interval that must support a regression

    @property
    def needs_baseline(self) -> bool:
        return self.section in ("max_regression", "max_increase")

    @property
    def subject(self) -> str:
        return self.metric.label + (f" in slice {self.slice}" if self.slice else "")

    def decision(self, status: Status | Literal["skipped"], message: str, tasks: Iterable[str] = ()) -> Decision:
        return Decision(
            kind="threshold",
            status=status,
            subject=f"{self.section}.{self.metric.name}" + (f" [{self.slice}]" if self.slice else ""),
            message=f"{self.subject} {message}",
            metric=self.metric.name,
            slice=self.slice,
            tasks=[] if status == "pass" else [*tasks],
        )


def expand_thresholds(thresholds: Thresholds, slices: list[str]) -> list[Threshold]:
    """Every test that the suite asks for.

    Each is another chance to block an unchanged agent, so they share the chance that `confidence` allows: half of it
    among the tests of the whole suite, and half among those of slices.
    """
    wanted = [*_of(thresholds, None)]
    for name in sorted({*slices, *thresholds.slices}):
        own = thresholds.slices.get(name, Limits())
        wanted += _of(own, name)
        wanted += [
            Threshold("max_regression", metric_named(metric), limit, name, inherited=True)
            for metric, limit in thresholds.max_regression.items()
            if metric not in own.max_regression
        ]
    if thresholds.confidence is None:
        return wanted
    are_whole = [one.slice is None for one in wanted if one.needs_baseline]
    # Only one tail of an interval blocks, so a two-sided interval spends half of what it leaves out.
    return [
        replace(one, confidence=1 - (1 - thresholds.confidence) / are_whole.count(one.slice is None))
        if one.needs_baseline
        else one
        for one in wanted
    ]


def _of(limits: Limits, slice_name: str | None) -> Iterator[Threshold]:
    for section in ("max_regression", "max_increase", "pass_rate", "median"):
        for name, limit in getattr(limits, section).items():
            yield Threshold(section, metric_named(name), limit, slice_name)


def check_threshold(threshold: Threshold, comparison: Comparison) -> Decision:
    scope = comparison.of_slice(threshold.slice)
    if threshold.metric.name == "golden_path" and not any(task.is_graded for task in scope.tasks):
        return threshold.decision("skipped", "was not measured: no task has a golden with an expect")
    if not threshold.needs_baseline:
        return _floor(threshold, scope)
    if scope.baseline is None:
        return threshold.decision("skipped", "was not compared: there is no baseline")
    return _regression(threshold, scope)


def _floor(threshold: Threshold, scope: Comparison) -> Decision:
    metric, sample = threshold.metric, scope.now(threshold.metric)
    if sample is None:
        return threshold.decision("inconclusive", f"cannot be measured: it needs {metric.needs}")
    value = best = sample.value
    seen = f"is {amount(value, metric.unit)}"
    if metric.unit == "share":
        good, decided = int(sum(map(sum, sample.values))), sum(map(len, sample.values))
        seen += f" ({good:,} of {counted(decided, 'run')})"
        if metric.name not in SHARES:
            # Runs that the check could not decide are no proof against the release.
            best = 1 - (decided - good) / max(decided, sum(map(_could_decide(metric), scope.tasks)))
    floor = threshold.limit - _EPSILON
    good_enough = 1 if metric.unit == "share" else floor
    below = [task.id for task, values in zip(sample.tasks, sample.values, strict=True) if min(values) < good_enough]
    status: Status = "pass" if value >= floor else "inconclusive" if best >= floor else "fail"
    return threshold.decision(status, f"{seen}; the suite needs {amount(threshold.limit, metric.unit)}", below)


def _could_decide(metric: Metric) -> Callable[[TaskRuns], int]:
    """How many of a task's runs the check is for."""
    return lambda task: len(task.runs) * (task.is_graded if metric.name == "golden_path" else not task.turns)


def _regression(threshold: Threshold, scope: Comparison) -> Decision:
    metric, pair = threshold.metric, scope.pair(threshold.metric)
    if pair is None:
        cause = "no task has it both now and in the baseline" if scope.now(metric) else f"it needs {metric.needs}"
        return threshold.decision("skipped" if threshold.inherited else "inconclusive", f"cannot be compared: {cause}")
    change = pair.change(threshold.confidence or DEFAULT_CONFIDENCE)
    after = pair.after.value
    before = round(after - change.value, 12)
    if threshold.section == "max_regression":
        exceeds, supported = -change.value > threshold.limit + _EPSILON, change.high is not None and change.high < 0
        size, allowed = points(abs(change.value)), f"a drop of {points(threshold.limit)}"
    else:
        exceeds = change.value > threshold.limit * before + _EPSILON
        supported = change.low is not None and change.low > 0
        size = f"{abs(change.value) / before:.0%}" if before else amount(change.value, metric.unit)
        allowed = f"a rise of {threshold.limit * 100:g}%"
    if abs(change.value) < _EPSILON:
        return threshold.decision("pass", f"stayed at {amount(after, metric.unit)}")
    moved = (
        f"{'fell' if change.value < 0 else 'rose'} {size}, "
        f"from {amount(before, metric.unit)} to {amount(after, metric.unit)}; the suite allows {allowed}"
    )
    if not exceeds or threshold.confidence is None or supported:
        return threshold.decision("fail" if exceeds else "pass", moved, _worsened(threshold, pair))
    evidence = f"{level(change.confidence)} interval: {interval(change, metric.unit, is_change=True)}"
    evidence += f"; p {p_value(change.p)}"
    if _is_large(threshold, change.value, before, len(pair.after.tasks)):
        doubt = f"That is too large to pass, and is not shown to be real ({evidence}); add trials or tasks"
        return threshold.decision("inconclusive", f"{moved}. {doubt}", _worsened(threshold, pair))
    decision = threshold.decision("pass", f"{moved}, but this may be chance ({evidence})")
    decision.excused = True
    return decision


def _is_large(threshold: Threshold, change: float, before: float, tasks: int) -> bool:
    if threshold.section == "max_increase":
        return change >= _LARGE_RISE * before
    drop = _EPSILON - change
    if not threshold.inherited:
        return drop >= _LARGE_DROP
    return drop >= _LARGE_DROP_IN_SLICE and drop * tasks >= min(_TASKS_LOST_IN_SLICE, 0.75 * tasks)


def _worsened(threshold: Threshold, pair: Pair) -> list[str]:
    """The tasks that got worse, the worst first. For spending, those past the limit themselves, if there are any."""
    if threshold.section == "max_regression":
        losses = -pair.changes
    else:
        losses = pair.changes - threshold.limit * pair.before.means
        losses = losses if losses.max() > _EPSILON else pair.changes
    return [pair.after.tasks[at].id for at in (-losses).argsort(kind="stable") if losses[at] > _EPSILON]
