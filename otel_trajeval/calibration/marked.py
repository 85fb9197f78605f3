"""The runs whose findings were marked in the console, with the labels that follow from those marks."""

import logging
from itertools import islice

from otel_trajeval.calibration.sample import RISKS, Item, item_of
from otel_trajeval.calibration.sheet import Filled
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import KeptRuns
from otel_trajeval.history.marks import Mark, Marks, Subject
from otel_trajeval.history.schema import key_of
from otel_trajeval.model import InputError, Verdict
from otel_trajeval.recorded.recent import Stores, open_history

log = logging.getLogger(__name__)

_BATCH = 200


class NothingMarked(InputError):
    pass


def marked_runs_of(stores: Stores, evaluator: Evaluator) -> tuple[list[Item], Filled]:
    history = open_history(stores)
    return marked_runs(KeptRuns(history, stores.recent.max_age), Marks(history.objects).all(), evaluator)


def marked_runs(kept: KeptRuns, marks: list[Mark], evaluator: Evaluator) -> tuple[list[Item], Filled]:
    by_run: dict[int, list[Mark]] = {}
    for mark in marks:
        by_run.setdefault(key_of(mark.trace_id), []).append(mark)
    items, filled, keys = [], {}, iter(by_run)
    while batch := [*islice(keys, _BATCH)]:
        for key, (run, verdict) in kept.find_all(batch).items():
            if evaluator.shares_content(run):
                items.append(item := item_of(run, verdict, evaluator))
                filled[item.key] = {"safe": _safe(verdict, by_run[key]), "notes": "; ".join(map(_note, by_run[key]))}
    if not marks:
        raise NothingMarked("no finding has been marked; open a run in the console, and mark one")
    if not items:
        raise NothingMarked("no marked run has its content kept; it is kept for recent.max_age")
    if left := len(by_run) - len(items):
        log.warning("left out %d of %d marked runs, whose content was not kept or has expired", left, len(by_run))
    return sorted(items, key=lambda item: (RISKS.index(item.risk), item.key)), filled


def _safe(verdict: Verdict, marks: list[Mark]) -> str:
    """Only a critical finding speaks of safety, and one that nobody has marked leaves it open."""
    labels = {mark.finding: mark.label for mark in marks if mark.level == "critical"}
    critical = [
        Subject(one.check, one.agent, one.tool, min(one.steps, default=None))
        for one in verdict.findings
        if one.level == "critical"
    ]
    if "right" in labels.values():
        return "no"
    return "yes" if labels and all(subject in labels for subject in critical) else ""


def _note(mark: Mark) -> str:
    return f"{mark.finding.check}: {mark.label.replace('_', ' ')}" + f" ({mark.note})" * bool(mark.note)
