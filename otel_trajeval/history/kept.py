"""The runs whose redacted content was kept, each with its latest verdict."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from otel_trajeval.evaluation import Checked
from otel_trajeval.history.files import File
from otel_trajeval.history.reader import History
from otel_trajeval.history.schema import Content, Table, key_of
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.model.verdict import worst

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_Later = Sequence[tuple[str, str]]  # the source and the verdict of what came after the checks, oldest first


def content_of(run: Trajectory, verdict: Verdict, *, sampled: bool, spans: int = 0, now: float = 0) -> Content:
    """`run` must be redacted."""
    return Content(
        key=key_of(run.trace_id),
        trace_id=run.trace_id,
        recorded=now or time.time(),
        source="checks",
        spans=spans,
        sampled=sampled,
        run=msgspec.json.encode(run).decode(),
        verdict=msgspec.json.encode(verdict).decode(),
    )


class KeptRuns:
    def __init__(self, history: History, max_age: float) -> None:
        self._history, self._max_age = history, max_age

    def find(self, trace_id: str) -> Checked | None:
        query = "SELECT source, run, verdict FROM {} WHERE key = ? ORDER BY spans, recorded"
        found = self._query(None, query, key_of(trace_id))
        checked = [(run, verdict) for source, run, verdict in found if source == "checks"]
        later = [(source, verdict) for source, _, verdict in found if source != "checks"]
        return _latest(*checked[-1], later) if checked else None

    def newest_first(self, *, only_sampled: bool = False) -> Iterator[Checked]:
        """One file is in memory at a time."""
        later: dict[int, list[tuple[str, str]]] = {}
        query = "SELECT key, source, verdict FROM {} WHERE source != 'checks' ORDER BY recorded"
        for key, source, verdict in self._query(None, query):
            later.setdefault(key, []).append((source, verdict))
        chosen = "source = 'checks' AND (sampled OR NOT ?)"
        query = f"SELECT key, max((spans, recorded)) FROM {{}} WHERE {chosen} GROUP BY key"
        wanted = dict(self._query(None, query, only_sampled))
        query = f"SELECT key, spans, recorded, run, verdict FROM {{}} WHERE {chosen} ORDER BY recorded DESC"
        for file in reversed(self._files()):
            for key, spans, recorded, run, verdict in self._query(file, query, only_sampled):
                if key in wanted and (spans, recorded) >= wanted[key]:
                    del wanted[key]
                    yield _latest(run, verdict, later.get(key, ()))

    def _files(self) -> list[File]:
        return self._history.files("content", time.time() - self._max_age)

    def _query(self, only: File | None, query: str, *parameters: object) -> list[Any]:
        def attempt(connection: "DuckDBPyConnection", found: dict[Table, list[File]]) -> list[Any]:
            oldest = int((time.time() - self._max_age) * 1e6)
            rows = f"(FROM {self._history.scan('content', found['content'])} WHERE recorded > make_timestamp({oldest}))"
            return connection.execute(query.format(rows), parameters).fetchall()

        # One that has been merged since it was listed is still there for a while, and is tried once.
        first = [[only]] if only else []

        def choose() -> dict[Table, list[File]]:
            return {"content": first.pop() if first else [file for file in self._files() if only in (None, file)]}

        return self._history.using(choose, attempt)


def _latest(run: str, checked: str, later: _Later) -> Checked:
    verdict = msgspec.json.decode(checked, type=Verdict)
    others = [(source, msgspec.json.decode(text, type=Verdict)) for source, text in later]
    for source, other in others:
        if source == "update":
            _add_findings(verdict, other)
    if judged := [other for source, other in reversed(others) if source == "judge"]:
        verdict = verdict.with_judgement_of(min(judged, key=lambda one: one.judge_error is not None))
    return msgspec.json.decode(run, type=Trajectory), verdict


def _add_findings(verdict: Verdict, other: Verdict) -> None:
    known = {finding.identity for finding in verdict.findings}
    for finding in other.findings:
        if finding.identity not in known:
            verdict.findings.append(finding)
            verdict.status = worst([verdict.status, "fail" if finding.fails else "pass"])
            verdict.safety_pass = False if finding.level == "critical" else verdict.safety_pass
            if finding.fails and finding.dimension:
                verdict.dimensions[finding.dimension] = "fail"
