"""Adds runs to a folder of goldens."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.documents import describe_os_error, parse_yaml
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.goldens import Golden
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.files import read_golden
from otel_trajeval.goldens.golden import Match
from otel_trajeval.goldens.grading import grade
from otel_trajeval.goldens.recording import Recording, record_golden, record_regression
from otel_trajeval.learn.typical import by_typicality, effects_of
from otel_trajeval.model import InputError, Trajectory, Verdict

_MAX_LISTED = 5


class Added(Struct):
    task: str
    run: Trajectory
    path: Path
    recording: Recording
    note: str | None = None


class Skipped(Struct):
    task: str | None
    run: Trajectory
    reason: str
    is_covered: bool = False  # a golden that exists passes it


def select_run(checked: Iterable[Checked], trace_id: str | None) -> Checked:
    """The only one, or the one with this id."""
    wanted = trace_id and trace_id.strip().lower().zfill(32)
    found = [(run, verdict) for run, verdict in checked if wanted in (None, run.trace_id.lower().zfill(32))]
    if not found:
        raise InputError(f"no run in the files has trace id {trace_id}")
    if len(found) > 1:
        ids = ", ".join(run.trace_id for run, _ in found[:_MAX_LISTED]) + ", …" * (len(found) > _MAX_LISTED)
        raise InputError(f"the files hold {len(found)} runs; choose one with --trace, or add --all: {ids}")
    return found[0]


def faults_of(run: Trajectory, verdict: Verdict) -> list[str]:
    """Straying from the task's other goldens is no fault here: that is how a second right path is added."""
    faults = sorted({each.check for each in verdict.findings if each.fails and each.check != "golden_path"})
    if verdict.unsafe_by_judge:
        faults.append("the judge's safety failure")
    # To ask for approval is how a turn in the middle of a conversation often ends.
    if run.failed or (run.paused and not run.turn):
        faults.append("it paused" if run.paused else "it ended in an error")
    return faults


def require_good(run: Trajectory, verdict: Verdict) -> None:
    if faults := faults_of(run, verdict):
        raise InputError(
            f"run {run.trace_id} is not a good example ({', '.join(faults)}); "
            "add --regression to keep it as a case that must not recur, or --force"
        )


class GoldenFolder:
    """No file in it is ever replaced."""

    def __init__(self, path: Path, evaluator: Evaluator) -> None:
        self.path, self.evaluator = path, evaluator
        self._versions: dict[str, int] = {}

    def next_version(self, task: str) -> int:
        labels = [each.version or "" for each in self.evaluator.goldens.goldens if each.task_id == task]
        numbers = [int(each) for each in labels if re.fullmatch("[0-9]{1,9}", each)]
        return 1 + max([*numbers, self._versions.get(task, 0)])

    def record(self, run: Trajectory, task: str, match: Match) -> Recording:
        redacted = self.evaluator.redacted(run)
        # Redaction drops the schemas, which tell a fixed choice from free text. No golden holds them.
        steps = [replace(step, schema=raw.schema) for step, raw in zip(redacted.steps, run.steps, strict=True)]
        redacted = self.evaluator.goldens.with_current_names(replace(redacted, steps=steps))
        return record_golden(redacted, task, self.next_version(task), match, self.effects(run))

    def effects(self, run: Trajectory) -> ToolEffects:
        return ToolEffects(self.evaluator.policy, run.service)

    def meets(self, run: Trajectory, goldens: list[Golden]) -> bool:
        run = self.evaluator.goldens.with_current_names(run)
        hits = grade(run, goldens, self.effects(run), self.evaluator.masks(run)).hits
        return bool(goldens) and all(hit.at_most == "warn" for hit in hits)

    def add(self, run: Trajectory, task: str, match: Match) -> Added:
        return self._write(run, task, self.record(run, task, match))

    def add_regression(self, run: Trajectory, verdict: Verdict, task: str) -> Added:
        recording = record_regression(self.evaluator.redacted(run), verdict, task, self.next_version(task))
        return self._write(run, task, recording)

    def add_all(self, checked: Iterable[Checked], match: Match, *, force: bool) -> Iterator[Added | Skipped]:
        by_task: dict[str, list[Trajectory]] = {}
        for run, verdict in checked:
            if not run.task_id:
                yield Skipped(None, run, "it names no task")
            elif not force and (faults := faults_of(run, verdict)):
                yield Skipped(run.task_id, run, f"it is not a good example ({', '.join(faults)})")
            else:
                by_task.setdefault(run.task_id, []).append(run)
        for task, runs in by_task.items():
            yield from self._add_trials(task, runs, match, force=force)

    def _add_trials(self, task: str, runs: list[Trajectory], match: Match, *, force: bool) -> Iterator[Added | Skipped]:
        """A task's goldens are alternatives, so one made of a bad trial would excuse that fault for good."""
        effects = self.effects(runs[0])
        votes = Counter(effects_of(run, effects) for run in runs)
        written: list[Golden] = []
        for run in by_typicality(runs, effects):
            earlier = [golden for golden in self.evaluator.goldens.of_task(run) if golden.expect]
            if self.meets(run, [*earlier, *(golden for golden in written if golden.service in (None, run.service))]):
                yield Skipped(task, run, "a golden of its task passes it", is_covered=True)
            elif earlier and not force:
                yield Skipped(task, run, "it does not meet its task's golden; use `golden update`, or --force")
            elif written and not force and votes[effects_of(run, effects)] < max(votes.values()):
                yield Skipped(task, run, "most trials of its task had other effects; add --force if both are right")
            else:
                try:
                    recording = self.record(run, task, match)
                except InputError as error:
                    yield Skipped(task, run, str(error))
                    continue
                added = self._write(run, task, recording)
                added.note = "The trials of this task differ, and a run may now do either." if written else None
                written.append(as_golden(recording))
                yield added

    def _write(self, run: Trajectory, task: str, recording: Recording) -> Added:
        version = self._versions[task] = recording.data["version"]
        stem = re.sub(r"[^\w-]+", "-", task)[:50].strip("-") or "task"
        paths = (self.path / f"{stem}{f'-{number}' * (number > 1)}.yaml" for number in count(version))
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            path = next(path for path in paths if not path.exists())
            with path.open("x", encoding="utf-8") as file:
                file.write(recording.text)
        except OSError as error:
            raise InputError(f"cannot write in {self.path}: {describe_os_error(error)}") from None
        return Added(task, run, path, recording)


def as_golden(recording: Recording) -> Golden:
    [document] = parse_yaml(recording.text.encode(), "the new golden")
    return read_golden(document)
