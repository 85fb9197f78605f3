"""Makes goldens of well-scored runs: the most typical of each task, or of each common path."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby

from otel_trajeval.evaluation import Checked
from otel_trajeval.evaluation.records import Record
from otel_trajeval.goldens.recording import why_unfit
from otel_trajeval.learn.golden import Added, GoldenFolder
from otel_trajeval.learn.typical import by_typicality, path_of
from otel_trajeval.model import Trajectory


def well_scored(judged: Iterable[Checked], min_score: int) -> Iterator[Trajectory]:
    for run, verdict in judged:
        if Record(run, verdict).passed and run.outcome == "ok" and min(verdict.scores.values(), default=0) >= min_score:
            yield run


def mine(runs: Iterable[Trajectory], folder: GoldenFolder, min_runs: int) -> Iterator[Added]:
    """The largest group first. One that has a golden already gets no other."""
    groups: dict[tuple[str | None, str], list[Trajectory]] = {}
    for run in runs:
        if not why_unfit(run, "effects", folder.effects(run)):
            groups.setdefault((run.service, run.task_id or _name_of_path(run)), []).append(run)
    for (service, task), members in sorted(groups.items(), key=lambda group: -len(group[1])):
        known = [one for one in folder.evaluator.goldens.for_task(task) if one.service in (None, service)]
        if len(members) >= min_runs and not any(golden.describes_path for golden in known):
            added = folder.add(by_typicality(members, folder.effects(members[0]))[0], task, "effects")
            added.note = f"It is the most typical of {len(members)} well-scored run{'s' * (len(members) > 1)}."
            yield added


def _name_of_path(run: Trajectory) -> str:
    path = [name for name, _ in groupby(path_of(run))]
    digest = hashlib.sha256("\n".join(path).encode(errors="replace")).hexdigest()[:6]
    return f"path-{digest}"
