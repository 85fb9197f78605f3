"""A backtest on recorded runs. They are whole, so every count is exact."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from otel_trajeval.backtest.tally import Backtest, Example, Levels, Tally, is_found, levels_of, result_of
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.recorded.runs import Progress, check_all, gathered, no_run_in, runs_in
from otel_trajeval.recorded.traces import Traces

_Key = tuple[str, int]  # runs that were typed by hand may share an id


def backtest_files(paths: Sequence[Path], old: Evaluator, new: Evaluator, progress: Progress | None) -> Backtest:
    """Each policy reads the spans for itself, since it can change how they are read."""
    with gathered(paths, progress) as traces:
        before, after = (_check(traces, evaluator, progress) for evaluator in (old, new))
    tallies: dict[str, Tally] = defaultdict(Tally)
    if not (runs := before | after):
        raise no_run_in(paths, traces)
    for number, key in enumerate(runs):
        was, now = before.get(key, {}), after.get(key, {})
        for check in was | now:
            tallies[check].before += is_found(was.get(check))
            tallies[check].add(was.get(check), now.get(check), Example(True, -number, key[0]))
    differ = f"The old policy reads {len(before):,} runs in these spans, and the new one {len(after):,}."
    return result_of(len(runs), tallies, [differ] * (before.keys() != after.keys()))


def _check(traces: Traces, evaluator: Evaluator, progress: Progress | None) -> dict[_Key, Levels]:
    found: dict[_Key, Levels] = {}
    seen: Counter[str] = Counter()
    for run, verdict in check_all(runs_in(traces, evaluator, progress), evaluator):
        seen[run.trace_id] += 1
        found[run.trace_id, seen[run.trace_id]] = levels_of(verdict.findings)
    return found
