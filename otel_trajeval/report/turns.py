"""A run's history as turns, and the run that each of them was."""

from collections.abc import Iterable, Iterator

from otel_trajeval.model import Step, Trajectory


def turns_of(history: list[Step]) -> list[list[Step]]:
    turns: list[list[Step]] = []
    for step in history:
        if not turns or (step.kind == "user_message" and turns[-1][-1].kind != "user_message"):
            turns.append([])
        turns[-1].append(step)
    return turns


class TurnFinder:
    """A turn is a run with the same question, and the same conversation id or the same id of a call."""

    def __init__(self, runs: Iterable[tuple[str, Trajectory]]) -> None:
        self._runs: dict[tuple[object, ...], list[tuple[str, Trajectory]]] = {}
        for name, run in runs:
            for key in _keys(run, run.query, run.steps):
                self._runs.setdefault(key, []).append((name, run))

    def find(self, later: Trajectory, turn: list[Step], number: int) -> str | None:
        """`number` is how many turns came before it. None where two runs fit, as a wrong link is worse than none."""
        said = [step.output for step in turn if step.kind == "user_message"]
        for key in _keys(later, said[-1] if said else None, turn):
            fitting = [(name, run) for name, run in self._runs.get(key, [])[:100] if _may_precede(run, later)]
            if len(fitting) > 1:
                fitting = [(name, run) for name, run in fitting if len(turns_of(run.history)) == number]
            if len(fitting) == 1:
                return fitting[0][0]
        return None


def start_of(run: Trajectory) -> float | None:
    return min((step.start for step in run.steps if step.start), default=None)


def _may_precede(run: Trajectory, later: Trajectory) -> bool:
    start, later_start = start_of(run), start_of(later)
    return run is not later and (start is None or later_start is None or start < later_start)


def _keys(run: Trajectory, query: str | None, steps: list[Step]) -> Iterator[tuple[object, ...]]:
    if query is not None:
        scope = (run.service, run.conversation_id, query)
        yield from ((*scope, call) for call in dict.fromkeys(step.call_id for step in steps if step.call_id))
        if run.conversation_id:
            yield scope
