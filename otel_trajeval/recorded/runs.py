"""Assembles the runs in a set of files."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.model.content import printable
from otel_trajeval.recorded.files import list_files, read_file, report_passed_over
from otel_trajeval.recorded.traces import Traces
from otel_trajeval.storage.ledger import SqliteLedger

log = logging.getLogger(__name__)

Progress = Callable[[str, int, int | None], None]  # what is being counted, how many are done, and of how many


def check_runs(paths: Iterable[Path], evaluator: Evaluator, progress: Progress | None = None) -> Iterator[Checked]:
    return check_all(load_runs(paths, progress, evaluator), evaluator)


def check_all(runs: Iterable[Trajectory], evaluator: Evaluator) -> Iterator[Checked]:
    """The turns of a conversation share a ledger, as they do in the service."""
    with closing(SqliteLedger(None)) as ledger:
        for run in runs:
            yield run, evaluator.evaluate(run, ledger=ledger, name_golden=True)


def load_runs(
    paths: Iterable[Path], progress: Progress | None = None, evaluator: Evaluator | None = None
) -> Iterator[Trajectory]:
    """Runs in the order of their first spans. Every file is read first, since a trace may be spread over them."""
    paths, evaluator = list(paths), evaluator or Evaluator.load()
    with Traces() as traces:
        _gather(paths, traces, progress)
        found = 0
        for done, run in enumerate(traces.read(evaluator)):
            if progress:
                progress("traces", done, len(traces))
            if run is not None:
                found += 1
                yield run
    if not found:
        cause = f"none of the {len(traces)} traces has an agent, model or tool span" if traces else "there are no spans"
        raise InputError(f"no run in {', '.join(map(str, paths[:3]))}{', …' * (len(paths) > 3)}: {cause}")


def _gather(paths: list[Path], traces: Traces, progress: Progress | None) -> None:
    problems: list[str] = []
    passed_over: set[Path] = set()
    ended: set[bytes] = set()
    causes: dict[bytes, str] = {}
    for path, named in list_files(paths):
        try:
            for item in read_file(path, None if named else passed_over):
                if progress:
                    progress("traces read", len(traces), None)
                if isinstance(item, Trajectory):
                    traces.add_run(item)
                    continue
                if item.batch.rejected:
                    problems.append(f"{item.source}: {item.batch.rejected} records have an invalid trace or span id")
                traces.add(item.batch.fragments)
                for fragment in item.batch.fragments if item.cut or item.is_last_page else ():
                    if item.cut:
                        causes[fragment.trace_id] = f"{item.source}: {item.cut}"
                    else:
                        ended.add(fragment.trace_id)
        except InputError as error:
            problems += error.problems
    report_passed_over(passed_over)
    if problems:
        raise InputError(*problems)
    causes = {trace_id: cause for trace_id, cause in causes.items() if trace_id not in ended}
    traces.cut.update(causes)
    for cause in dict.fromkeys(causes.values()):
        log.warning("%s", printable(cause))
