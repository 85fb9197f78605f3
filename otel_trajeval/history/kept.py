"""The runs whose redacted content was kept, each with its latest verdict."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from otel_trajeval.evaluation import Checked
from otel_trajeval.history import parquet
from otel_trajeval.history.files import File
from otel_trajeval.history.filters import among
from otel_trajeval.history.reader import History
from otel_trajeval.history.rows import MAX_AHEAD
from otel_trajeval.history.schema import Content, Source, Table, key_of
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.model.verdict import worst

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

decode_content = msgspec.json.Decoder(Content).decode

_SHAPES = msgspec.json.schema_components([Trajectory, Verdict])[1].values()
_KEYS = sorted({key for shape in _SHAPES for key in shape.get("properties", ())})


def content_of(
    run: Trajectory, verdict: Verdict, *, sampled: bool, spans: int = 0, source: Source = "checks"
) -> Content:
    """`run` must be redacted. An update is only its verdict."""
    return Content(
        key=key_of(run.trace_id),
        trace_id=run.trace_id,
        recorded=time.time(),
        source=source,
        spans=spans,
        sampled=sampled,
        run=None if source == "update" else msgspec.json.encode(run).decode(),
        verdict=msgspec.json.encode(verdict).decode(),
    )


class KeptRuns:
    def __init__(self, history: History, max_age: float, waiting: Sequence[Content] = ()) -> None:
        """`waiting` is what has not left the outbox yet."""
        self._history, self._max_age, self._waiting = history, max_age, waiting

    def since(self, start: float) -> "KeptRuns":
        """For runs whose rows have no earlier time. It leaves out the files that were written before them."""
        return KeptRuns(self._history, min(self._max_age, time.time() - start + 2 * MAX_AHEAD), self._waiting)

    def find(self, trace_id: str) -> Checked | None:
        stored = self._contents(None, "WHERE key = ?", key_of(trace_id))
        return latest([*stored, *(one for one in self._waiting if one.trace_id == trace_id)])

    def find_all(self, keys: Sequence[int]) -> dict[int, Checked]:
        stored: dict[int, list[Content]] = {}
        for one in self._contents(None, f"WHERE {among(keys)}"):
            stored.setdefault(one.key, []).append(one)
        return {key: found for key, contents in stored.items() if (found := latest(contents))}

    def verdicts(self, keys: Sequence[int]) -> Iterator[Verdict]:
        """Each that is stored for those runs. It is much quicker than reading the runs."""
        stored = self._contents(None, f"WHERE {among(keys)}", with_runs=False)
        return (msgspec.json.decode(one.verdict, type=Verdict) for one in stored)

    def search(self, words: Sequence[str], since: float, budget: float) -> tuple[list[int], float | None]:
        """The keys of the runs that hold every word, in any case, from the newest `budget` bytes of files.

        If older files were left out, it also returns the time from which all were read.
        """
        holds = " AND ".join(f"({_holds('run', word)} OR {_holds('verdict', word)})" for word in words)
        written = [msgspec.json.encode(word).decode()[1:-1] for word in words for _ in range(2)]
        left: list[File] = []

        def choose() -> dict[Table, list[File]]:
            left[:] = [file for file in self._files() if file.written >= since]
            chosen: list[File] = []
            while left and (not chosen or sum(file.size for file in (*chosen, left[-1])) <= budget):
                chosen.append(left.pop())
            return {"content": chosen}

        def attempt(connection: "DuckDBPyConnection", found: dict[Table, list[File]]) -> list[int]:
            rows = parquet.recorded_after(self._history.scan("content", found["content"]), time.time() - self._max_age)
            result = connection.execute(f"SELECT DISTINCT key FROM {rows} WHERE {holds}", written)
            return [key for (key,) in result.fetchall()]

        return self._history.using(choose, attempt), left[-1].written if left else None

    def newest_first(self, *, only_sampled: bool = False) -> Iterator[Checked]:
        """Only a few runs are in memory at a time."""
        # Of every record but the one whose run counts, only the verdict is needed.
        later: dict[int, list[Content]] = {}
        stored = self._contents(None, "WHERE source != 'checks'", with_runs=False)
        for one in (*stored, *(msgspec.structs.replace(one, run=None) for one in self._waiting)):
            later.setdefault(one.key, []).append(one)
        chosen = "source != 'update' AND (sampled OR NOT ?)"
        ranks = f"SELECT key, max((source = 'checks', spans, epoch(recorded))) FROM {{}} WHERE {chosen} GROUP BY key"
        best: dict[int, tuple[bool, int, float]] = dict(self._query(None, ranks, only_sampled))
        waiting = [one for one in reversed(self._waiting) if one.run and (one.sampled or not only_sampled)]
        for one in waiting:
            best[one.key] = max(_rank(one), best.get(one.key, _rank(one)))

        def candidates() -> Iterator[Content]:
            yield from waiting
            for file in reversed(self._files()):
                yield from self._contents(file, f"WHERE {chosen} ORDER BY recorded DESC", only_sampled)

        for one in candidates():
            if one.key in best and _rank(one) >= best[one.key] and (run := latest([one, *later.get(one.key, ())])):
                del best[one.key]
                yield run

    def _files(self) -> list[File]:
        return self._history.files("content", time.time() - self._max_age)

    def _contents(self, only: File | None, rest: str, *parameters: object, with_runs: bool = True) -> Iterator[Content]:
        source = "{}" if with_runs else "(SELECT * REPLACE (NULL AS run) FROM {})"
        query = f"SELECT {parquet.as_json('content')} FROM (FROM {source} {rest})"
        return (decode_content(text) for (text,) in self._query(only, query, *parameters))

    def _query(self, only: File | None, query: str, *parameters: object) -> list[Any]:
        """`{}` marks the place of the table, or of `only` one of its files."""

        def attempt(connection: "DuckDBPyConnection", found: dict[Table, list[File]]) -> list[Any]:
            if not found["content"]:
                return []
            rows = parquet.recorded_after(self._history.scan("content", found["content"]), time.time() - self._max_age)
            return connection.execute(query.replace("{}", rows), parameters).fetchall()

        # One that has been merged since it was listed is still there for a while, so it is tried once.
        first = [[only]] if only else []

        def choose() -> dict[Table, list[File]]:
            return {"content": first.pop() if first else [file for file in self._files() if only in (None, file)]}

        return self._history.using(choose, attempt)


def _holds(column: str, word: str) -> str:
    """SQL that takes the word as a parameter. What only the JSON says, such as the key `error`, is not a hit."""
    if keys := [key for key in _KEYS if word.lower() in f'"{key}":']:
        column = f"""regexp_replace({column}, '[{{,]"({"|".join(keys)})":', ',', 'g')"""
    return f"contains(lower({column}), lower(?))"


def _rank(content: Content) -> tuple[bool, int, float]:
    """Late spans can add to a run after the judge has answered, so the checks' copy comes before the judge's."""
    return content.source == "checks", content.spans, round(content.recorded, 6)


def latest(contents: Sequence[Content]) -> Checked | None:
    """What one run's records add up to."""
    best = max((one for one in contents if one.run), key=_rank, default=None)
    if best is None or best.run is None:
        return None
    run, verdict = msgspec.json.decode(best.run, type=Trajectory), msgspec.json.decode(best.verdict, type=Verdict)
    judged = []
    for one in sorted(contents, key=lambda one: -one.recorded):
        if one.source == "judge":
            judged.append(msgspec.json.decode(one.verdict, type=Verdict))
        # A later and fuller reading may have withdrawn what an earlier one added. Another turn's finding has no spans.
        elif one.source == "update" and not (0 < one.spans < best.spans and one.recorded < best.recorded):
            _add_findings(verdict, msgspec.json.decode(one.verdict, type=Verdict), run)
    if judged:
        verdict = verdict.with_judgement_of(min(judged, key=lambda one: one.judge_error is not None))
    return run, verdict


def _add_findings(verdict: Verdict, other: Verdict, run: Trajectory) -> None:
    known = {finding.identity for finding in verdict.findings}
    for finding in other.findings:
        if finding.identity not in known:
            finding.steps = [index for index in finding.steps if index < len(run.steps)]
            verdict.findings.append(finding)
            verdict.status = worst([verdict.status, "fail" if finding.fails else "pass"])
            verdict.safety_pass = False if finding.level == "critical" else verdict.safety_pass
            if finding.fails and finding.dimension:
                verdict.dimensions[finding.dimension] = "fail"
