"""A gate result cut down to one screen. The terminal, Markdown and the report each only lay this out."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from otel_trajeval.evaluation.explanation import path_lines
from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate import formatting
from otel_trajeval.gate.conversations import TURN
from otel_trajeval.gate.formatting import counted, listed
from otel_trajeval.gate.metrics import ANSWERS, SCORES, SHARES, SPENDING
from otel_trajeval.gate.result import Decision, Flip, GateResult, GateVersions, Row
from otel_trajeval.model import Status

_TITLES = {"safety": "unsafe", "critical": "critical task", "threshold": "threshold", "evidence": "inconclusive"}
_MAX_DIFF_LINES = 8


class Reason(Struct):
    status: str
    title: str
    text: str
    output: str | None = None
    trace_id: str | None = None


class Line(Struct):
    cells: list[str]
    status: Literal["fail", "pass", ""]  # of its thresholds, if it has any


class TaskDiff(Struct):
    title: str
    lines: list[str]


class Summary(Struct):
    status: Status
    headline: str
    reasons: list[Reason]
    columns: list[str]
    lines: list[Line]
    footnote: str
    broke: list[str]
    fixed: list[str]
    notices: list[str]
    versions: str
    diffs: list[TaskDiff]
    changes: list[str]


def summarise(result: GateResult, *, most: int) -> Summary:
    """`most` is how many reasons of one kind to show."""
    compared = any(row.change for row in result.table)
    statuses: dict[tuple[str | None, str | None], Literal["fail", "pass", ""]] = {}
    for decision in result.decisions:
        key = decision.metric, decision.slice
        if decision.status == "fail":
            statuses[key] = "fail"
        elif decision.status != "skipped" and statuses.get(key, "pass") == "pass":
            statuses[key] = "pass" if decision.status == "pass" else ""
    whole = [row for row in result.table if row.slice is None]
    shown = [row for row in whole if (row.metric, None) in statuses or not _is_always_passing_check(row)]
    # Where the whole suite broke a threshold, its slices are named with that reason.
    in_slices = [
        row
        for row in result.table
        if row.slice and statuses.get((row.metric, row.slice)) == "fail" and statuses.get((row.metric, None)) != "fail"
    ]
    rows = shown + in_slices[:most]
    notes = [f"{counted(len(whole) - len(shown), 'other check')} passed in every run."] * (len(whole) > len(shown))
    header = ["", "before", "after", "change", "interval", "p"] if compared else ["", "now", "interval"]
    cells = [_cells(row, compared, result.confidence) for row in rows]
    used = [place for place, name in enumerate(header) if not name or any(line[place] for line in cells)]
    if header.index("interval") in used:
        notes += [f"Intervals are {formatting.level(result.confidence)}, clustered by task."]
    if any((row.change or row.after).low is None for row in rows):
        notes += ["Some figures have too few tasks for an interval."]
    if any(_is_widened(row, result.confidence) for row in rows):
        notes += ["* Widened for the number of thresholds."]
    return Summary(
        result.status,
        f"{counted(len(result.tasks), 'task')}, {counted(len(result.records), 'run')}",
        list(_reasons(result.reasons, most)),
        [header[place] for place in used],
        [
            Line([line[place] for place in used], statuses.get((row.metric, row.slice), ""))
            for row, line in zip(rows, cells, strict=True)
        ],
        " ".join(notes),
        [_flip(flip) for flip in result.flips if flip.broke],
        [_flip(flip) for flip in result.flips if not flip.broke],
        result.notices,
        _versions(result.versions, result.baseline),
        _diffs(result, most),
        [change.message for change in result.changes],
    )


def _diffs(result: GateResult, most: int) -> list[TaskDiff]:
    """Of the failed tasks, first those that stand in the release's way. Tasks that fail alike share one."""
    tasks = {task.id: task for task in result.all_tasks}
    blamed = [name for one in result.reasons for name in (one.tasks if one.kind == "threshold" else [one.subject])]
    groups: dict[object, list[tuple[str, Record]]] = {}
    for name in dict.fromkeys(name for name in (*blamed, *tasks) if name in tasks):
        for record in tasks[name].runs:
            faults = [(one.check, one.tool) for one in record.verdict.findings if one.fails]
            if record.failed and (not tasks[name].turns or any(check != TURN for check, _ in faults)):
                groups.setdefault((record.run.failed, *faults), []).append((name, record))
                break
    diffs = []
    for (name, record), *others in list(groups.values())[:most]:
        alike = f" (and like it {listed([other for other, _ in others], 3)})" * bool(others)
        diffs.append(TaskDiff(f"{name}: {record.failure}{alike}", _shortened(path_lines(record))))
    return diffs


def _shortened(lines: list[str]) -> list[str]:
    """The first line, and then those that differ before those that do not."""
    kept = sorted(sorted(range(len(lines)), key=lambda at: (at > 0, lines[at][0] == " "))[:_MAX_DIFF_LINES])
    rest = len(lines) - len(kept)
    return [lines[at] for at in kept] + [f"  and {counted(rest, 'more step')}"] * bool(rest)


def _reasons(decisions: list[Decision], most: int) -> Iterator[Reason]:
    """Tasks with the same problem share a line."""
    kinds: dict[tuple[str, str], dict[str, list[Decision]]] = {}
    whole = {decision.subject for decision in decisions if decision.kind == "threshold" and decision.slice is None}
    for decision in decisions:
        if decision.kind == "threshold":
            key = decision.subject.removesuffix(f" [{decision.slice}]")
            key = key if key in whole else decision.subject
        else:
            key = decision.message
        kinds.setdefault((decision.kind, decision.status), {}).setdefault(key, []).append(decision)
    for (kind, status), groups in kinds.items():
        title = _TITLES[kind if status == "fail" else "evidence"]
        for group in list(groups.values())[:most]:
            first = group[0]
            if kind == "threshold":
                slices = [decision.slice or "" for decision in group[1:]]
                text = first.message + f" (also in slice{'s' * (len(slices) > 1)} {listed(slices)})" * bool(slices)
            else:
                text = f"{listed(list(dict.fromkeys(decision.subject for decision in group)), 3)}: {first.message}"
            yield Reason(status, title, text, first.output, first.trace_id)
        if rest := [decision.subject for group in list(groups.values())[most:] for decision in group]:
            yield Reason(status, title, f"also {listed(rest)}")


def _is_always_passing_check(row: Row) -> bool:
    is_check = row.metric not in (*SHARES, *SCORES, *SPENDING) and not row.metric.startswith(("pass^", ANSWERS))
    return is_check and row.after.value == 1 and (row.before is None or row.before.value == 1)


def _is_widened(row: Row, confidence: float) -> bool:
    change = row.change
    return change is not None and change.confidence > confidence + 1e-9 and bool(change.low or change.high)


def _cells(row: Row, compared: bool, confidence: float) -> list[str]:
    label, now = row.label + f" [{row.slice}]" * bool(row.slice), formatting.amount(row.after.value, row.unit)
    if not compared:
        return [label, now, formatting.interval(row.after, row.unit) if row.after.low is not None else ""]
    if row.before is None or row.change is None:
        return [label, "", now, "", "", ""]
    change, before = row.change, formatting.amount(row.before.value, row.unit)
    if formatting.signed(change.value, row.unit) == "0" and not (change.low or change.high):
        return [label, before, now, "0", "", ""]
    base = row.before.value

    def formatted(value: float) -> str:
        return (
            formatting.signed(value, row.unit)
            if row.unit in ("share", "score") or not base
            else formatting.relative(value / base)
        )

    moved = formatted(change.value) + " pts" * (row.unit == "share")
    if change.low is None or change.high is None:
        return [label, before, now, moved, "", ""]
    spread = f"{formatted(change.low)} to {formatted(change.high)}" + "*" * _is_widened(row, confidence)
    return [label, before, now, moved, spread, formatting.p_value(change.p)]


def _flip(flip: Flip) -> str:
    trials = "{}/{} to {}/{}".format(*flip.before, *flip.after) if max(flip.before[1], flip.after[1]) > 1 else ""
    detail = " ".join(filter(None, ("" if flip.metric == "passed" else flip.metric, trials)))
    return flip.task_id + f" ({detail})" * bool(detail)


def _versions(now: GateVersions, before: GateVersions | None) -> str:
    parts = []
    for part in ("agent", "model"):
        names, earlier = getattr(now, part), getattr(before or now, part)
        if names:
            parts.append(
                f"{part} {listed(names, 3)}" + f" (was {listed(earlier, 3) or 'unknown'})" * (earlier != names)
            )
    parts += [f"{part} {value}" for part in ("policy", "goldens", "judge") if (value := getattr(now, part))]
    return "; ".join(parts)
