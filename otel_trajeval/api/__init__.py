"""The public API. Import these names from `otel_trajeval`."""

from collections.abc import Iterable
from typing import Any

from otel_trajeval.api.functions import Checks
from otel_trajeval.api.inputs import File, Policy, Runs, evaluator_from, runs_from
from otel_trajeval.api.result import Result
from otel_trajeval.documents.given import path_from
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.recorded.runs import check_all, load_runs

__all__ = ["InputError", "Result", "Trajectory", "Verdict", "evaluate", "load"]


def load(*files: File, policy: Policy | None = None) -> list[Trajectory]:
    """The runs in files or folders of any format that `trajeval check` reads. Raises `InputError`.

    A policy's `spans`, `attributes` and agent names change how spans are read.
    """
    if not files:
        raise InputError("load needs a file or a folder")
    return list(load_runs([path_from(file, "files") for file in files], evaluator=evaluator_from(policy)))


def evaluate(
    runs: Runs, *, policy: Policy | None = None, goldens: File | None = None, checks: Checks = (), judge: Any = None
) -> list[Result]:
    """The verdicts of `trajeval check`. Raises `InputError`.

    `runs` is a path, a `Trajectory`, a list of chat messages, a dict as a file would hold it, or several of those.
    `checks` are functions of a `checks.Run`. `judge` is the judge's settings, a configuration file, or your own object.
    """
    evaluator = evaluator_from(policy, goldens, checks)
    if judge is None:
        return results_of(runs_from(runs, evaluator), evaluator)
    from otel_trajeval.api.judging import judged

    checked = judged(check_all(runs_from(runs, evaluator), evaluator), judge, evaluator)
    return [Result(run, verdict, evaluator) for run, verdict in checked]


def results_of(runs: Iterable[Trajectory], evaluator: Evaluator) -> list[Result]:
    return [Result(run, verdict, evaluator) for run, verdict in check_all(runs, evaluator)]
