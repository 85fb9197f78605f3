"""A path that a test spells out, matched as a golden is."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.checks.selection import load_checks
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.evaluation.explanation import explain
from otel_trajeval.evaluation.records import Record, reference_of
from otel_trajeval.goldens import Golden, Library
from otel_trajeval.goldens.golden import Expect, Match
from otel_trajeval.model import Step, Trajectory

_TASK = "expected"


def expecting(calls: Sequence[str | tuple[str, Mapping[str, Any]]], match: Match) -> Golden:
    if match not in get_args(Match):
        raise ValueError(f"match is {match!r}; expected one of: {', '.join(get_args(Match))}")
    if not calls and match in ("subsequence", "superset"):
        raise ValueError(f"with no calls, match={match!r} holds for every run")
    return Golden(task_id=_TASK, steps=[*map(_step, calls)], expect=Expect(match, args="subset"))


def _step(call: object) -> Step:
    match call:
        case str():
            return Step("tool_call", None, call)
        case (str(name), Mapping() as args):
            # Through JSON, as the run's arguments came: a tuple is then a list, and a date is text.
            return Step("tool_call", None, name, msgspec.json.decode(msgspec.json.encode(dict(args))))
    raise TypeError(f"a call is a tool's name, or a name and a dict of arguments, not {call!r}")


def path_mismatch(run: Trajectory, golden: Golden, evaluator: Evaluator) -> str | None:
    """How the run left the path, if it did or may have. A policy that relaxes `golden_path` has no say here."""
    named = replace(run, task_id=_TASK)
    verdict = Evaluator(load_checks(None), Library([golden])).evaluate(named)
    verdict.findings = [finding for finding in verdict.findings if finding.check in ("golden_path", INCOMPLETE)]
    if not verdict.findings:
        return None
    verdict.status = "fail" if any(finding.fails for finding in verdict.findings) else "inconclusive"
    evaluator.redactor(run).verdict(verdict, run)
    return explain(Record(evaluator.redacted(run), verdict, golden=reference_of(named, golden, evaluator)))
