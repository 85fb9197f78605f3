"""Replaces the goldens of chosen tasks with ones made of newer runs."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from otel_trajeval.documents import describe_os_error, read_text, writing
from otel_trajeval.evaluation import Checked
from otel_trajeval.goldens import Golden
from otel_trajeval.goldens.files import read_goldens
from otel_trajeval.goldens.golden import Expect, Match
from otel_trajeval.goldens.recording import Recording, why_unfit
from otel_trajeval.learn.golden import GoldenFolder, as_golden, faults_of
from otel_trajeval.learn.typical import by_typicality
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.policy.globs import matches

# What a person adds to a golden, and no run can give.
_KEPT = ("success_criteria", "slice", "critical", "turns")
_KEPT_IN_EXPECT = ("only", "some_call_has", "max_steps", "answer_contains")


class Update(Struct):
    task: str
    paths: list[Path]  # the first is rewritten, and the others, its alternatives, are removed
    text: str
    diff: list[str]

    def apply(self) -> None:
        writing.write(self.paths[0], self.text.encode(), atomically=True)
        for path in self.paths[1:]:
            try:
                path.unlink()
            except OSError as error:
                raise InputError(f"cannot remove {path}: {describe_os_error(error)}") from None


def plan_updates(
    checked: Iterable[Checked], folder: GoldenFolder, patterns: Sequence[str], match: Match | None, *, force: bool
) -> list[Update]:
    """One for each chosen task whose goldens fail its most typical run. Changes nothing."""
    files = read_goldens(folder.path)
    goldens_in = Counter(path for path, _ in files)
    by_task: dict[str, list[Checked]] = {}
    for run, verdict in checked:
        own = [golden for golden in folder.evaluator.goldens.for_task(run.task_id) if not golden.regression]
        if own and (task := own[0].task_id) and matches(task, patterns):
            by_task.setdefault(task, []).append((run, verdict))
    problems = [
        f"no run belongs to a task {pattern!r} that has a golden"
        for pattern in patterns
        if not any(matches(task, [pattern]) for task in by_task)
    ]
    updates = []
    for task, pairs in by_task.items():
        old = [(path, golden) for path, golden in files if golden.task_id == task and not golden.regression]
        services = {run.service for run, _ in pairs}
        old = [(path, golden) for path, golden in old if golden.service in (None, *services)] or old
        mode = match or (old[0][1].expect or Expect("effects")).match
        faults = [(run, _fault(run, faults_of(run, verdict) * (not force), mode, folder)) for run, verdict in pairs]
        if not (runs := [run for run, fault in faults if not fault]):
            problems.append(f"task {task!r} has no good run: {faults[0][1]}")
            continue
        run = by_typicality(runs, folder.effects(runs[0]))[0]
        if not match and folder.meets(
            run, [golden for golden in folder.evaluator.goldens.of_task(run) if golden.expect]
        ):
            continue
        if shared := [path for path, _ in old if goldens_in[path] > 1 or path.suffix.lower() not in (".yaml", ".yml")]:
            problems.append(f"{shared[0]} is not a YAML file of task {task!r} alone; edit it, or remove the task there")
            continue
        recording = _with_what_was_added(folder.record(run, task, mode), old[0][1])
        updates.append(Update(task, [path for path, _ in old], recording.text, _diff(old, recording.text)))
    if problems:
        raise InputError(*problems)
    return updates


def _fault(run: Trajectory, faults: list[str], match: Match, folder: GoldenFolder) -> str | None:
    return ", ".join(faults) or why_unfit(run, match, folder.effects(run))


def _with_what_was_added(recording: Recording, old: Golden) -> Recording:
    data, expect, default = recording.data, recording.data["expect"], Expect()
    data |= {key: value for key in _KEPT if (value := getattr(old, key))}
    data["service"] = old.service and data["service"]
    if old.expect:
        kept = {key: getattr(old.expect, key) for key in _KEPT_IN_EXPECT}
        expect |= {key: value for key, value in kept.items() if value != getattr(default, key)}
        tools = [step["name"] for step in data["steps"] if step["kind"] == "tool_call" and step["name"]]
        modes: dict[str, Any] = {"*": old.expect.args} if isinstance(old.expect.args, str) else old.expect.args
        for pattern, mode in msgspec.to_builtins(modes).items():
            if (pattern, mode) != ("*", "exact") and any(matches(tool, [pattern]) for tool in tools):
                new = expect.setdefault("args", {}).get(pattern, {})
                expect["args"][pattern] = new | ({"*": mode} if isinstance(mode, str) else mode)
    as_golden(recording)  # nothing unreadable is written
    return recording


def _diff(old: list[tuple[Path, Golden]], text: str) -> list[str]:
    lines: list[str] = []
    for number, (path, _) in enumerate(old):
        after, name = ([], "(removed)") if number else (text.splitlines(), str(path))
        lines += difflib.unified_diff(read_text(path).splitlines(), after, str(path), name, lineterm="")
    return lines
