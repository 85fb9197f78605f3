"""The `trajectory` fixture. pytest imports this at every start, so the engine is imported only when a test asks."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import pytest

if TYPE_CHECKING:
    from otel_trajeval.api import Result
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.model import Trajectory
    from otel_trajeval.testing.capture import Recorder

__all__ = ["Capture"]

_SETTINGS = ("policy", "goldens")


class Capture:
    """The runs that a test has made so far. An assertion holds for every one, and never for none."""

    def __init__(self, recorder: "Recorder", evaluator: "Evaluator") -> None:
        self._recorder, self._evaluator = recorder, evaluator

    def watch(self, provider: Any) -> None:
        """Also capture from an SDK tracer or logger provider that is not the global one."""
        if not self._recorder.watch(provider):
            raise TypeError(f"{type(provider).__name__} is not a tracer or logger provider of the OpenTelemetry SDK")

    def clear(self) -> None:
        """Forget the runs so far."""
        self._recorder.clear()

    def results(self, *, task: str | None = None) -> "list[Result]":
        """Each run with its verdict. `task` names the task whose goldens and postcondition apply."""
        from otel_trajeval.api import results_of

        runs = self._recorder.runs(self._evaluator)
        for run in runs:
            run.task_id = task or run.task_id
        return results_of(runs, self._evaluator)

    def assert_passes(self, *, task: str | None = None) -> None:
        """Every run passes the policy, and the goldens of its task."""
        __tracebackhide__ = True
        results = self.results(task=task) or self._fail_for_no_run()
        for result in results if task else ():
            self._require_known_task(result.run)
        _fail_with([result.explain() for result in results if not result.passed])

    def assert_path(
        self,
        *calls: str | tuple[str, Mapping[str, Any]],
        match: Literal["exact", "subsequence", "unordered", "subset", "superset"] = "exact",
    ) -> None:
        """Every run makes these tool calls. Each is a name, or a name and some of its arguments."""
        __tracebackhide__ = True
        from otel_trajeval.testing.expectation import expecting, path_mismatch

        golden = expecting(calls, match)
        runs = self._recorder.runs(self._evaluator) or self._fail_for_no_run()
        _fail_with([text for run in runs if (text := path_mismatch(run, golden, self._evaluator))])

    def _require_known_task(self, run: "Trajectory") -> None:
        """A misspelt task has nothing to meet, and so would pass for ever."""
        __tracebackhide__ = True
        evaluator = self._evaluator
        postconditions = evaluator.policy.for_service(run.service).postconditions
        if not evaluator.goldens.for_task(run.task_id) and run.task_id not in postconditions:
            _fail_with([f"no golden or postcondition is for task {run.task_id!r}; is trajeval_goldens set?"])

    def _fail_for_no_run(self) -> NoReturn:
        __tracebackhide__ = True
        if count := self._recorder.span_count:
            raise AssertionError(f"no run was captured: none of the {count} spans is an agent's, a model's or a tool's")
        raise AssertionError(
            "no span was captured. Switch the framework's instrumentation on; "
            "if it has a tracer provider of its own, first pass that to trajectory.watch()"
        )


def _fail_with(texts: list[str]) -> None:
    __tracebackhide__ = True
    if texts:
        raise AssertionError("\n\n".join(texts))


def pytest_addoption(parser: pytest.Parser) -> None:
    for name in _SETTINGS:
        parser.addini(f"trajeval_{name}", f"the {name} of the trajectory fixture, relative to this file")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "trajeval(policy, goldens): paths for the trajectory fixture, from the test's folder"
    )


@pytest.fixture
def trajectory(request: pytest.FixtureRequest) -> Iterator[Capture]:
    """Captures the spans of the code under test, for assertions on the path that its agent took."""
    from otel_trajeval.model import InputError
    from otel_trajeval.testing.capture import RECORDER

    try:
        evaluator = _evaluator(*_paths(request))
    except InputError as error:
        raise pytest.fail.Exception("\n".join(error.problems), pytrace=False) from None
    RECORDER.start()
    yield Capture(RECORDER, evaluator)
    RECORDER.stop()


def _paths(request: pytest.FixtureRequest) -> list[Path | None]:
    config = request.config
    folder = config.inipath.parent if config.inipath else config.rootpath
    paths = {name: folder / value if (value := config.getini(f"trajeval_{name}")) else None for name in _SETTINGS}
    for marker in reversed(list(request.node.iter_markers("trajeval"))):
        if marker.args or marker.kwargs.keys() - paths.keys():
            pytest.fail("the trajeval marker takes only policy= and goldens=", pytrace=False)
        paths |= {name: value and request.path.parent / value for name, value in marker.kwargs.items()}
    return list(paths.values())


@cache
def _evaluator(policy: Path | None, goldens: Path | None) -> "Evaluator":
    from otel_trajeval.evaluation import Evaluator

    return Evaluator.load(policy, goldens)
