"""Assembles the runs in a set of files."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from otel_trajeval.documents import Document
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.model.content import printable
from otel_trajeval.recorded.files import list_files, read_file, read_parsed, report_passed_over
from otel_trajeval.recorded.formats.export import Export
from otel_trajeval.recorded.spool import Spool
from otel_trajeval.recorded.traces import Traces
from otel_trajeval.storage.ledger import SqliteLedger

log = logging.getLogger(__name__)

Progress = Callable[[str, int, int | None], None]  # what is being counted, how many are done, and of how many


def check_runs(paths: Iterable[Path], evaluator: Evaluator, progress: Progress | None = None) -> Iterator[Checked]:
    return check_all(load_runs(paths, progress, evaluator), evaluator)


def check_all(runs: Iterable[Trajectory], evaluator: Evaluator) -> Iterator[Checked]:
    """The turns of a conversation share a ledger, as they do in the service. The verdicts are in the runs' order."""
    remaining = map(evaluator.with_denials, runs)
    with closing(SqliteLedger(None)) as ledger:
        for run in remaining:
            if evaluator.may_use_ledger(run):
                yield from _check_by_time(chain([run], remaining), evaluator, ledger)
            else:
                yield run, evaluator.evaluate(run, ledger=ledger, name_golden=True)


def _check_by_time(runs: Iterable[Trajectory], evaluator: Evaluator, ledger: SqliteLedger) -> Iterator[Checked]:
    """An earlier turn may come in any later file, so every run waits in a spool."""
    with Spool() as spool:
        places, turns = [], []
        for number, run in enumerate(runs):
            places.append(spool.add(pickle.dumps(run)))
            if evaluator.may_use_ledger(run):
                turns.append((min((step.start for step in run.steps if step.start), default=0), number))
        verdicts: dict[int, Verdict] = {}
        late: dict[str, list[Verdict]] = {}  # only turns that overlap in time leave any
        for _, number in sorted(turns):
            run = pickle.loads(spool.read(places[number]))
            verdicts[number], blamed = evaluator.assess(run, ledger=ledger, name_golden=True)
            for other, verdict in blamed:
                late.setdefault(other.trace_id, []).append(verdict)
        for number, place in enumerate(places):
            run = pickle.loads(spool.read(place))
            if number not in verdicts or run.trace_id in late:
                found = late.get(run.trace_id, ())
                verdicts[number] = evaluator.assess(run, ledger=ledger, name_golden=True, late=found).verdict
            yield run, verdicts.pop(number)


def load_runs(
    paths: Iterable[Path | Document], progress: Progress | None = None, evaluator: Evaluator | None = None
) -> Iterator[Trajectory]:
    """Runs in the order of their first spans. Every file is read first, since a trace may be spread over them."""
    paths, evaluator = list(paths), evaluator or Evaluator.load()
    found = False
    with gathered(paths, progress) as traces:
        for run in runs_in(traces, evaluator, progress):
            found = True
            yield run
    if not found:
        raise no_run_in(paths, traces)


@contextmanager
def gathered(paths: Sequence[Path | Document], progress: Progress | None) -> Iterator[Traces]:
    with Traces() as traces:
        _gather(paths, traces, progress)
        yield traces


def runs_in(traces: Traces, evaluator: Evaluator, progress: Progress | None) -> Iterator[Trajectory]:
    for done, run in enumerate(traces.read(evaluator)):
        if progress:
            progress("traces", done, len(traces))
        if run is not None:
            yield run


def no_run_in(paths: Sequence[Path | Document], traces: Traces) -> InputError:
    cause = f"none of the {len(traces)} traces has an agent, model or tool span" if traces else "there are no spans"
    names = [each.source if isinstance(each, Document) else str(each) for each in paths[:3]]
    return InputError(f"no run in {', '.join(names)}{', …' * (len(paths) > 3)}: {cause}")


def _readers(source: Path | Document, passed_over: set[Path]) -> list[Iterator[Export | Trajectory]]:
    if isinstance(source, Document):
        return [read_parsed(source)]
    return [read_file(path, None if named else passed_over) for path, named in list_files([source])]


def _gather(paths: Sequence[Path | Document], traces: Traces, progress: Progress | None) -> None:
    problems: list[str] = []
    passed_over: set[Path] = set()
    ended: set[bytes] = set()
    causes: dict[bytes, str] = {}
    for items in chain.from_iterable(_readers(each, passed_over) for each in paths):
        try:
            for item in items:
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
