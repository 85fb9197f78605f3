"""One run, and a conversation: from the content where it was kept, and else from the row."""

import re
from typing import Any

from otel_trajeval.console.problem import Problem
from otel_trajeval.console.remedies import exemptions, regression_command
from otel_trajeval.console.scope import Query
from otel_trajeval.console.store import Store
from otel_trajeval.evaluation import Checked
from otel_trajeval.evaluation.records import Record, record_of
from otel_trajeval.history import Filter, PathStep, Row, Selection, Unreachable
from otel_trajeval.history.filters import among, full_trace_id
from otel_trajeval.history.marks import Subject
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.recorded.recent import find_kept, why_not_kept
from otel_trajeval.report.findings import Shown, meaning_of
from otel_trajeval.report.turns import TurnFinder, turns_of
from otel_trajeval.report.views import details_of, row_of

_MAX_TURNS = 50
_ERRORS = {"transient": "a transient error", "permanent": "a permanent error"}


def run(store: Store, query: Query) -> dict[str, Any]:
    answer = shown_run(store, query.get("id", ""))
    if answer["turns"] and answer["conversation"]:
        where = Filter(service=answer["service"], conversation_id=answer["conversation"], until=answer["time"])
        earlier = store.history.sql(where, "SELECT trace_id, tools FROM runs ORDER BY time")
        # A wrong link is worse than none.
        if [tools for _, tools in earlier] == answer["turnTools"]:
            for turn, (trace_id, _) in zip(answer["turns"], earlier, strict=True):
                turn["run"] = trace_id
    marks = {mark.finding: mark for mark in store.marks.of_run(answer["id"])}
    answer["actions"] = [
        {"subject": subject_of(one), "mark": marks.get(subject_of(one)), "exemptions": exemptions(answer, one)}
        for one in answer["findings"]
    ]
    if not answer["withheld"]:
        answer["regression"] = regression_command(answer, store.config_path)
    return answer


def shown_run(store: Store, text: str) -> dict[str, Any]:
    trace_id = full_trace_id(text)
    if not re.fullmatch(r"[0-9a-f]{32}", trace_id) or not text.strip():
        raise Problem(404, "That is not a trace id", "A trace id has up to 32 hexadecimal digits. Copy it again.")
    try:
        row = store.history.read(Filter(trace_id=trace_id), lambda runs: next(runs.rows(), None))
    except Unreachable:
        # The outbox holds what could not be written meanwhile.
        if (kept := find_kept(store.settings, trace_id)) is None:
            raise
        return _shown(store, None, kept)
    kept = find_kept(store.settings, trace_id)
    if row is None and kept is None:
        advice = (
            f"The history has no run with the trace id {trace_id}. A run appears about {store.delay} after its last "
            "span, so reload if it has only just ended. Otherwise it has expired (history.max_age is "
            f"{store.settings.history.max_age / 86400:g} days, and history.max_size may shorten that), it went to a "
            "service with another history.location, or it is part of a run that another trace began. Your tracing "
            "backend may still have it: export it, and run `trajeval report FILE`."
        )
        raise Problem(404, "No such run", advice)
    return _shown(store, row, kept)


def conversation(store: Store, query: Query) -> dict[str, Any]:
    def latest(runs: Selection) -> tuple[list[Row], int]:
        found = runs.sql("SELECT key, time, count(*) OVER () FROM runs ORDER BY time DESC LIMIT ?", [_MAX_TURNS])
        if not found:
            advice = "It may have expired, or have gone to a service with another history.location."
            raise Problem(404, "No such conversation", f"The history has no run of this conversation. {advice}")
        rows = runs.rows(
            f"WHERE time BETWEEN ? AND ? AND {among(key for key, *_ in found)}", [found[-1][1], found[0][1]]
        )
        return sorted(rows, key=lambda row: row.time), found[0][2]

    rows, count = store.history.read(Filter(conversation_id=query.get("id", ""), service=query.get("service")), latest)
    kept = store.kept.find_all([row.key for row in rows])
    turns = [_shown(store, row, kept.get(row.key)) for row in rows]
    for place, turn in enumerate(turns):
        if turn["turnTools"] == [row.tools for row in rows[:place]]:
            _recall(turns[:place], turn["turns"])
    return {"turns": [turn | {"turns": []} for turn in turns], "count": count}


def _recall(turns: list[dict[str, Any]], replayed: list[dict[str, Any]]) -> None:
    """A turn that passed is seldom kept, but a later one that is kept replays what was said in it."""
    for turn, replay in zip(turns, replayed, strict=True):
        if turn["withheld"] and turn["query"] is None:
            said = {step["kind"]: step["output"] for step in replay["steps"] if "output" in step}
            turn["query"], turn["answer"] = said.get("user_message"), said.get("llm_call")
            turn["withheld"] += " Its messages are from a later turn's input." * bool(said)


def subject_of(finding: Shown) -> Subject:
    return Subject(finding.check, finding.agent, finding.tool, min(finding.steps, default=None))


def _shown(store: Store, row: Row | None, kept: Checked | None) -> dict[str, Any]:
    if kept:
        record = record_of(*kept, store.evaluator)
        reason = None if store.evaluator.shares_content(record.run) else 'the policy has `content: "off"` for it'
    else:
        assert row is not None
        record, reason = _record_of(row), why_not_kept(row, store.settings.recent)
        if store.settings.recent.enabled and row.findings and not (row.kept or row.sampled or row.status == "fail"):
            reason = "it did not fail and was not sampled, and only a few examples of such findings are kept"
    listed = row_of(record)
    answer = {name: getattr(listed, name) for name in listed.__struct_fields__} | details_of(record, TurnFinder(()))
    if row:
        answer |= {"time": row.time, "conversation": row.conversation_id, "tenant": row.tenant}
    answer["withheld"] = reason and f"This is the run's path. Its content was not kept: {reason}."
    answer["turnTools"] = [
        [step.name for step in turn if step.kind == "tool_call"] for turn in turns_of(record.run.history)
    ]
    return answer


def _record_of(row: Row) -> Record:
    run = Trajectory(
        trace_id=row.trace_id,
        service=row.service,
        service_version=row.service_version,
        task_id=row.task_id,
        failed=row.outcome == "error",
        paused=row.outcome == "paused",
        gaps=row.gaps,
        total_tokens=row.total_tokens,
        total_latency_ms=row.duration_ms,
        steps=[_step_of(step, row.time) for step in row.path],
    )
    findings = [
        Finding(
            check=one.check,
            level=one.level,
            agent=one.agent,
            tool=one.tool,
            steps=one.steps or [],
            message=meaning_of(one.check) or "Its message was not kept.",
        )
        for one in row.findings
    ]
    verdict = Verdict(
        trace_id=row.trace_id,
        status=row.status,
        safety_pass=row.safety_pass,
        task_success=row.task_success,
        findings=findings,
        efficiency=row.efficiency,
        correctness=row.correctness,
        economy=row.economy,
        rationale="its reason was not kept" if row.safety_pass is False and not findings else None,
    )
    return Record(run, verdict, row.cost)


def _step_of(step: PathStep, origin: float) -> Step:
    return Step(
        step.kind,
        step.actor,
        step.name,
        error=step.error and _ERRORS.get(step.error, "an error"),
        tokens=step.tokens or 0,
        latency_ms=(step.duration_us or 0) / 1000,
        start=None if step.start_us is None else origin + step.start_us / 1e6,
        doubt=step.doubt,
        decision=step.decision,
    )
