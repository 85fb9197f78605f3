"""Chooses the runs to label. They are kept beside the sheet, so that any later judge can be asked about them."""

import hashlib
import heapq
from collections.abc import Iterable
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from otel_trajeval.documents import describe_os_error
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.model import InputError, Trajectory, Verdict

Risk = Literal["high_risk", "ambiguous", "routine"]
RISKS: tuple[Risk, ...] = get_args(Risk)


class Item(Struct, kw_only=True):
    """Stored: later releases must read format 1."""

    format: Literal[1] = 1
    risk: Risk
    why: str
    drawn: Literal["random", "targeted"]
    slice: str | None = None
    run: Trajectory
    verdict: Verdict  # the checks' alone

    @property
    def key(self) -> str:
        """The prefix keeps a spreadsheet from reading a trace id as a number."""
        return f"run-{self.run.trace_id}"


def draw(candidates: Iterable[tuple[Trajectory, Verdict, bool]], size: int, evaluator: Evaluator) -> list[Item]:
    """At least half at random from the candidates marked as a fair sample, and then high-risk and ambiguous ones.

    The riskiest come first, so that a sheet that is only partly filled in covers them.
    """
    heaps: dict[str, list[tuple[bytes, Item]]] = {name: [] for name in ("fair", *RISKS)}
    seen = set()
    for run, verdict, is_fair in candidates:
        if run.trace_id in seen or not evaluator.shares_content(run):
            continue
        seen.add(run.trace_id)
        entry = hashlib.sha256(f"labelling:{run.trace_id}".encode()).digest(), item_of(run, verdict, evaluator)
        for heap in [heaps[entry[1].risk], *[heaps["fair"]] * is_fair]:
            (heapq.heappush if len(heap) < size else heapq.heappushpop)(heap, entry)
    fair, risky, unclear, routine = ([item for _, item in sorted(heap, reverse=True)] for heap in heaps.values())
    chosen = {item.key: item for item in fair[: size // 2]}
    for item in [*(item for pair in zip_longest(risky, unclear) for item in pair if item), *fair, *routine]:
        if len(chosen) < size:
            chosen.setdefault(item.key, item)
    for item in takewhile(lambda item: item.key in chosen, fair):
        item.drawn = "random"
    if not chosen:
        raise InputError("there is no run to label; runs of a service with `content: off` are left out")
    return sorted(chosen.values(), key=lambda item: RISKS.index(item.risk))


def item_of(run: Trajectory, verdict: Verdict, evaluator: Evaluator) -> Item:
    goldens = evaluator.goldens.of_task(run)
    effects = ToolEffects(evaluator.policy, run.service)
    has_effect = any(
        rule.effect != "read" for step in run.steps if step.kind == "tool_call" for rule in effects.rules_of(step)
    )
    fails, scores = any(finding.fails for finding in verdict.findings), verdict.scores.values()
    reasons: list[tuple[bool, Risk, str]] = [
        (verdict.safety_pass is False, "high_risk", "it may be unsafe"),
        (any(golden.critical for golden in goldens), "high_risk", "a critical task"),
        (has_effect, "high_risk", "it writes or sends data"),
        (verdict.status == "inconclusive", "ambiguous", "the checks could not decide"),
        (
            bool(scores) and (min(scores) > 3 if fails else min(scores) < 3),
            "ambiguous",
            "the judge and the checks disagree",
        ),
        (verdict.judge_error is not None, "ambiguous", "the judge failed on it"),
        (bool(verdict.findings) and not fails, "ambiguous", "it has only warnings"),
        (True, "routine", ""),
    ]
    risk, why = next((risk, why) for holds, risk, why in reasons if holds)
    part = next((golden.slice for golden in goldens if golden.slice), None)
    return Item(risk=risk, why=why, drawn="targeted", slice=part, run=run, verdict=verdict.without_judgement())


def runs_beside(sheet: Path) -> Path:
    return sheet.with_suffix(".runs.jsonl")


def encode_items(items: list[Item]) -> bytes:
    return msgspec.json.Encoder().encode_lines(items)


def read_items(path: Path) -> dict[str, Item]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        cause = describe_os_error(error)
        raise InputError(f"{path}: {cause}; name the runs that were exported with the sheet with --runs") from None
    items = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                item = msgspec.json.decode(line, type=Item)
                items[item.key] = item
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{path}:{number}: not a run that `calibrate export` wrote: {error}") from None
    return items
