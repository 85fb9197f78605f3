"""How often the gate blocks a noisy agent that did not change, and how often it catches a drop of 10 points."""

from collections import Counter

import numpy as np

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.decision import decide, status_of
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.gate.suite import Thresholds
from otel_trajeval.gate.thresholds import expand_thresholds
from otel_trajeval.model import Finding, Trajectory, Verdict

CHECKS, SLICES, PASS_RATE = ("golden_path", "redundant_call"), 4, 0.9
THRESHOLDS = Thresholds(max_regression=dict.fromkeys(CHECKS, 0.02), confidence=0.95)


def _record(fired):
    findings = [Finding(check=check, level="warn", message="") for check, hit in zip(CHECKS, fired, strict=True) if hit]
    verdict = Verdict(trace_id="", status="pass", safety_pass=True, dimensions={}, findings=findings)
    return Record(Trajectory(steps=[]), verdict)


_RECORDS = {fired: _record(fired) for fired in np.ndindex(2, 2)}


def _release(ease, trials, chance):
    fired = chance.random((len(ease), trials, len(CHECKS))) >= ease[:, None]
    return [
        TaskRuns(id=str(task), slice=str(task % SLICES), trials=trials, runs=[_RECORDS[tuple(run)] for run in runs])
        for task, runs in enumerate(fired.tolist())
    ]


def outcomes(tasks, trials, drop, gates=1000, thresholds=THRESHOLDS):
    """The share of gates with each status. Each has a new suite. Most of its tasks are easy, and a few flaky."""
    chance, counts = np.random.default_rng(0), Counter()
    for _ in range(gates):
        ease = chance.beta(2 * PASS_RATE, 2 * (1 - PASS_RATE), (tasks, len(CHECKS)))
        baseline = {task.id: task for task in _release(ease, trials, chance)}
        comparison = Comparison(_release(ease * [1 - drop / PASS_RATE, 1], trials, chance), baseline)
        counts[status_of(decide(comparison, expand_thresholds(thresholds, comparison.slices)))] += 1
    return {status: counts[status] / gates for status in ("fail", "inconclusive")}


def blocked_share(*arguments, **options):
    return sum(outcomes(*arguments, **options).values())


if __name__ == "__main__":
    unguarded = Thresholds(max_regression=THRESHOLDS.max_regression)
    print(
        "| tasks | trials | unchanged: fail | unchanged: inconclusive | drop of 10 points: fail "
        "| drop of 10 points: inconclusive | unchanged with no `confidence`: fail |"
    )
    for size in ((20, 1), (50, 1), (50, 5), (100, 3), (200, 1), (200, 3)):
        shares = [*outcomes(*size, 0).values(), *outcomes(*size, 0.1).values()]
        shares.append(blocked_share(*size, 0, thresholds=unguarded))
        print("|", " | ".join([*map(str, size), *(f"{share:.1%}" for share in shares)]), "|", flush=True)
