"""Measures a release, alone or task by task against its baseline."""

import math
import statistics
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from otel_trajeval.gate.metrics import Metric
from otel_trajeval.gate.result import Change, Estimate, Flip, Row, TaskRuns
from otel_trajeval.stats import clustered, paired
from otel_trajeval.stats.clustered import Floats, Statistic


class Sample(Struct):
    """One metric over some tasks that all have a value for it."""

    metric: Metric
    tasks: list[TaskRuns]
    values: list[list[float]]

    @property
    def means(self) -> Floats:
        return clustered.sums_of(self.values) / clustered.sizes_of(self.values)

    @property
    def statistic(self) -> Statistic:
        metric = self.metric
        if metric.summary != "mean":
            return clustered.quantile(self.values, 0.95 if metric.summary == "p95" else 0.5)
        below = clustered.sums_of([*map(metric.per, self.tasks)]) if metric.per else clustered.sizes_of(self.values)
        return clustered.ratio(clustered.sums_of(self.values), below)

    @property
    def value(self) -> float:
        if self.metric.summary == "median":
            return statistics.median(value for values in self.values for value in values)
        return clustered.observed(self.statistic, len(self.tasks))

    def estimate(self, confidence: float) -> Estimate:
        if self.metric.unit == "share":
            return Estimate(self.value, *clustered.share_interval(self.values, confidence))
        if len(self.tasks) < paired.fewest_tasks(confidence):
            return Estimate(self.value, None, None)
        low, high = clustered.middle(clustered.resampled(self.statistic, len(self.tasks)), confidence)
        return Estimate(self.value, _finite(low), _finite(high))


class Pair(Struct):
    """The same tasks, in the same order."""

    before: Sample
    after: Sample

    @property
    def changes(self) -> Floats:
        return self.after.means - self.before.means

    def change(self, confidence: float) -> Change:
        metric, before, after = self.after.metric, self.before, self.after
        if metric.summary == "mean" and metric.per is None:
            # Both sides weigh a task by its runs now, so that a change of `trials` is not taken for one of the agent.
            found = paired.mean_difference(self.changes, clustered.sizes_of(after.values), confidence)
            value = found.value
        else:
            found = paired.bootstrap_difference(before.statistic, after.statistic, len(after.tasks), confidence)
            value = after.value - before.value
        return Change(value, _finite(found.low), _finite(found.high), found.p, confidence)


class Comparison(Struct):
    tasks: list[TaskRuns]
    baseline: dict[str, TaskRuns] | None  # by id, and only the tasks that are still the same

    def of_slice(self, name: str | None) -> "Comparison":
        return self if name is None else Comparison([task for task in self.tasks if task.slice == name], self.baseline)

    @property
    def slices(self) -> list[str]:
        """A slice that is the whole suite would say everything twice."""
        names = {task.slice for task in self.tasks}
        return sorted(name for name in names if name is not None) if len(names) > 1 else []

    def now(self, metric: Metric) -> Sample | None:
        return _sample(metric, [(task, values) for task in self.tasks if (values := metric.of(task))])

    def pair(self, metric: Metric) -> Pair | None:
        earlier, later = [], []
        for task in self.tasks if self.baseline else ():
            was = (self.baseline or {}).get(task.id)
            if was and (before := metric.of(was)) and (after := metric.of(task)):
                earlier.append((was, before))
                later.append((task, after))
        first, second = _sample(metric, earlier), _sample(metric, later)
        return Pair(first, second) if first and second else None

    def row(self, metric: Metric, confidence: float, change_confidence: float, slice_name: str | None) -> Row | None:
        scope = self.of_slice(slice_name)
        pair = scope.pair(metric)
        sample = pair.after if pair else scope.now(metric)
        if sample is None:
            return None
        row = Row(
            metric=metric.name,
            label=metric.label,
            unit=metric.unit,
            slice=slice_name,
            tasks=len(sample.tasks),
            after=sample.estimate(confidence),
        )
        if pair:
            row.change, row.before = pair.change(change_confidence), pair.before.estimate(confidence)
            row.before.value = round(row.after.value - row.change.value, 12)
        return row

    def flips(self, metrics: Iterable[Metric]) -> list[Flip]:
        """Tasks that were good in every trial and no longer are, then the reverse. Each is named once."""
        found = []
        for metric in metrics:
            if pair := self.pair(metric):
                for task, was, now in zip(pair.after.tasks, pair.before.values, pair.after.values, strict=True):
                    if all(was) != all(now):
                        counts = (int(sum(was)), len(was)), (int(sum(now)), len(now))
                        found.append(Flip(task.id, all(was), metric.name, *counts))
        found.sort(key=lambda flip: (not flip.broke, -abs(np.divide(*flip.after) - np.divide(*flip.before))))
        first: dict[str, Flip] = {}
        for flip in found:
            first.setdefault(flip.task_id, flip)
        return list(first.values())


def _sample(metric: Metric, entries: list[tuple[TaskRuns, list[float]]]) -> Sample | None:
    sample = Sample(metric, [task for task, _ in entries], [values for _, values in entries])
    return sample if entries and (metric.per is None or math.isfinite(sample.value)) else None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
