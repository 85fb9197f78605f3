"""The public API. Import these names from `otel_trajeval`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.evaluation.explanation import explain
from otel_trajeval.evaluation.records import Record, record_of
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.recorded.runs import check_all, load_runs

__all__ = ["InputError", "Result", "Trajectory", "Verdict", "evaluate", "load"]

File = str | PathLike[str]


@dataclass(frozen=True)
class Result:
    """One run, as it was recorded, and the verdict on it."""

    run: Trajectory = field(repr=False)
    verdict: Verdict
    _evaluator: Evaluator = field(repr=False, compare=False)

    @property
    def passed(self) -> bool:
        """The verdict is `pass`, the run did not end in an error, and its outcome was not wrong."""
        return Record(self.run, self.verdict).passed

    def explain(self) -> str:
        """The findings, and the steps beside the golden's. Redacted."""
        return explain(record_of(self.run, self.verdict, self._evaluator))


def load(*files: File, policy: File | None = None) -> list[Trajectory]:
    """The runs in files or folders of any format that `trajeval check` reads. Raises `InputError`.

    A policy's `spans`, `attributes` and agent names change how spans are read.
    """
    return list(load_runs(map(Path, files), evaluator=Evaluator.load(_path(policy))))


def evaluate(
    runs: File | Trajectory | Iterable[Trajectory], *, policy: File | None = None, goldens: File | None = None
) -> list[Result]:
    """The verdicts of `trajeval check`, for runs or for a file or folder of them. Raises `InputError`."""
    evaluator = Evaluator.load(_path(policy), _path(goldens))
    if isinstance(runs, str | PathLike):
        runs = load_runs([Path(runs)], evaluator=evaluator)
    return results_of([runs] if isinstance(runs, Trajectory) else runs, evaluator)


def results_of(runs: Iterable[Trajectory], evaluator: Evaluator) -> list[Result]:
    return [Result(run, verdict, evaluator) for run, verdict in check_all(runs, evaluator)]


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
