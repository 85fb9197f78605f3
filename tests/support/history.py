"""Histories for tests, written without a service."""

import time

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import History, HistorySettings, RowBuilder, content_of
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.recorded.runs import check_all


def history_in(folder):
    return History(HistorySettings.in_folder(folder), threads=1)


def run_calling(number, *tools, at=None, **fields):
    """Its trace id is `number`, and each call takes half a second."""
    at = time.time() - 60 if at is None else at
    steps = [
        Step("tool_call", "agent", tool, {"id": number}, "ok", start=at + index, end=at + index + 0.5)
        for index, tool in enumerate(tools)
    ]
    return Trajectory(trace_id=f"{number:032x}", steps=steps, **{"service": "bank", "final_answer": "Done."} | fields)


def remember(history, runs, evaluator=None, *, sampled=lambda run: False):
    """Checks the runs, and stores them as the service would."""
    evaluator = evaluator or Evaluator.load()
    builder, rows, contents = RowBuilder(evaluator), [], []
    for run, verdict in check_all(runs, evaluator):
        kept = sampled(run) or verdict.status == "fail"
        rows.append(builder.row(run, verdict, sampled=sampled(run), kept=kept))
        if kept:
            contents.append(content_of(evaluator.redacted(run), verdict, sampled=sampled(run)))
    history.write("runs", rows)
    if contents:
        history.write("content", contents)
    return rows
