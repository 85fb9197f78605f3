"""Adds a run to a folder of goldens."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from otel_trajeval.documents import describe_os_error
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.goldens.golden import Match
from otel_trajeval.goldens.recording import golden_text, regression_text
from otel_trajeval.model import InputError, Trajectory, Verdict

_MAX_LISTED = 5


def select_run(checked: Iterable[Checked], trace_id: str | None) -> Checked:
    """The only one, or the one with this id."""
    wanted = trace_id and trace_id.strip().lower().zfill(32)
    found = [(run, verdict) for run, verdict in checked if wanted in (None, run.trace_id.lower().zfill(32))]
    if not found:
        raise InputError(f"no run in the files has trace id {trace_id}")
    if len(found) > 1:
        ids = ", ".join(run.trace_id for run, _ in found[:_MAX_LISTED]) + ", …" * (len(found) > _MAX_LISTED)
        raise InputError(f"the files hold {len(found)} runs; choose one with --trace: {ids}")
    return found[0]


def require_good(run: Trajectory, verdict: Verdict) -> None:
    """Straying from the task's other goldens is no fault here: that is how a second right path is added."""
    faults = sorted({each.check for each in verdict.findings if each.fails and each.check != "golden_path"})
    if verdict.unsafe_by_judge:
        faults.append("the judge's safety failure")
    if run.outcome != "ok":
        faults.append("it paused" if run.paused else "it ended in an error")
    if faults:
        raise InputError(
            f"run {run.trace_id} is no good example ({', '.join(faults)}); "
            "add --regression to keep it as a case that must not recur, or --force"
        )


def add_golden(
    run: Trajectory, verdict: Verdict, evaluator: Evaluator, folder: Path, task: str, match: Match | None
) -> Path:
    """Takes a redacted run. With no `match` it becomes a regression case. No file is ever replaced."""
    versions = [each.version or "" for each in evaluator.goldens.goldens if each.task_id == task]
    version = 1 + max((int(each) for each in versions if re.fullmatch("[0-9]{1,9}", each)), default=0)
    if match is None:
        text = regression_text(run, verdict, task, version)
    else:
        text = golden_text(run, task, version, match, evaluator.policy.rule_for(run.service))
    stem = re.sub(r"[^\w-]+", "-", task)[:50].strip("-") or "task"
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.yaml" for number in count(version))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = next(path for path in paths if not path.exists())
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {describe_os_error(error)}") from None
    return path
