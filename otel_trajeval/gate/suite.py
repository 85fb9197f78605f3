"""The suite file's format."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.documents import Checker, Duration, Place, read_document
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.gate.metrics import ANSWERS, SCORES, SHARES, SPENDING
from otel_trajeval.goldens import Golden, Library, load_goldens
from otel_trajeval.goldens.formats import adk, cases, transcript
from otel_trajeval.model import InputError

Share = Annotated[float, Meta(ge=0, le=1)]
Confidence = Annotated[float, Meta(ge=0.5, le=0.999)]
Trials = Annotated[int, Meta(ge=1, le=1000)]


class Task(Struct, frozen=True):
    id: str
    input: str | None = None
    slice: str | None = None
    critical: bool | None = None
    trials: Trials | None = None
    fault: str | None = None
    turns: Annotated[list[str], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        if not self.id.strip():
            raise ValueError("a task needs an id")
        if self.turns and self.input is not None:
            raise ValueError("a task has `input` or `turns`, not both")
        if "\0" in f"{self.id}{self.fault}":
            raise ValueError("an id or a fault cannot hold a NUL, as it goes into the command's environment")


class Limits(Struct, frozen=True):
    median: dict[str, Annotated[float, Meta(ge=1, le=5)]] = {}
    pass_rate: dict[str, Share] = {}
    max_regression: dict[str, Share] = {}
    max_increase: dict[str, Annotated[float, Meta(ge=0)]] = {}


L = TypeVar("L", bound=Limits)


class Thresholds(Limits, frozen=True):
    slices: dict[str, Limits] = {}
    confidence: Confidence | None = None

    @property
    def metrics(self) -> list[str]:
        every = (self, *self.slices.values())
        names = (
            name for one in every for name in (*one.median, *one.pass_rate, *one.max_regression, *one.max_increase)
        )
        return list(dict.fromkeys(names))


class _File(Struct, frozen=True):
    policy: Path | None = None
    goldens: Path | None = None
    tasks: list[Task] | Path | None = None
    thresholds: Thresholds | None = None
    confidence: Confidence | None = None
    trials: Trials = 1
    timeout: Duration = Duration(300)
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4


class Suite(Struct, frozen=True):
    path: Path
    evaluator: Evaluator
    tasks: list[Task]
    globs: list[str]  # a recorded run of a task that matches one makes that a task of the suite
    trials: int
    thresholds: Thresholds
    timeout: float
    concurrency: int


def load_suite(
    path: Path,
    policy: Path | None = None,
    goldens: Path | None = None,
    *,
    instead: Path | None = None,
    questions: Collection[str] = (),
) -> Suite:
    """`policy` and `goldens` serve where the file names none, and `instead` is a policy that overrides its own.

    Raises `InputError` with every mistake.
    """
    checker = Checker(read_document(path))
    if any(other.recognises(checker.document.data) for other in (adk, transcript, cases)):
        raise InputError(f"{path} holds tasks, but is not a suite: name it in one, as `tasks: {path.name}`")
    file = checker.convert(checker.document.data, _File) or _File()
    try:
        goldens = file.goldens or goldens
        evaluator = Evaluator.load(instead or file.policy or policy, goldens)
        sources = evaluator.goldens.written
        if isinstance(file.tasks, Path):
            sources = load_goldens(file.tasks).goldens
            known = evaluator.goldens.written
            evaluator.goldens = Library([*known, *(golden for golden in sources if golden not in known)])
    except InputError as error:
        raise InputError(*checker.problems, *error.problems) from None

    listed = file.tasks if isinstance(file.tasks, list) else _tasks_of(sources)
    globs = [] if isinstance(file.tasks, list) else Library(sources).globs
    if not listed and not globs and not checker.problems:
        checker.report(("tasks",), "the suite is empty: list tasks, or name goldens that have some")
    seen: set[str] = set()
    for index, task in enumerate(listed):
        if task.id in seen:
            checker.report(("tasks", index, "id"), f"task {task.id!r} appears twice")
        seen.add(task.id)
    slices = {name for task in listed for name in _slice_of(task, evaluator.goldens)}
    slices.update(one.slice for one in sources if globs and one.is_glob and one.slice)
    thresholds = file.thresholds or _default_thresholds(evaluator.goldens, file.confidence)
    _check_names(thresholds, evaluator, slices, questions, checker)
    if file.timeout <= 0:
        checker.report(("timeout",), "must be longer than 0")
    if len({file.confidence, thresholds.confidence} - {None}) > 1:
        checker.report(("confidence",), "confidence is set twice: here, and under thresholds")
    checker.finish()
    thresholds = replace(thresholds, confidence=thresholds.confidence or file.confidence)
    by_slice = {name: _with_answers(limits, questions) for name, limits in thresholds.slices.items()}
    thresholds = replace(_with_answers(thresholds, questions), slices=by_slice)
    return Suite(path, evaluator, listed, globs, file.trials, thresholds, file.timeout, file.concurrency)


def _default_thresholds(goldens: Library, confidence: float | None) -> Thresholds:
    """Goldens that pin effects hold a release to its baseline unasked. Others keep their meaning, and gate nothing."""
    if not any(golden.expect and golden.expect.match == "effects" for golden in goldens.goldens):
        return Thresholds()
    return Thresholds(max_regression={"golden_path": 0.02}, confidence=confidence or 0.95)


def _slice_of(task: Task, goldens: Library) -> list[str]:
    """Its own, else its goldens', if there is one."""
    return [*filter(None, (task.slice, *(golden.slice for golden in goldens.for_task(task.id))))][:1]


def _tasks_of(goldens: list[Golden]) -> list[Task]:
    return [Task(name) for name in dict.fromkeys(one.task_id for one in goldens if not one.is_glob) if name]


def _with_answers(limits: L, questions: Collection[str]) -> L:
    """Each question's name becomes that of its metric."""

    def renamed(section: dict[str, float]) -> dict[str, float]:
        return {ANSWERS * (name in questions) + name: limit for name, limit in section.items()}

    return replace(limits, pass_rate=renamed(limits.pass_rate), max_regression=renamed(limits.max_regression))


def _check_names(
    thresholds: Thresholds, evaluator: Evaluator, slices: set[str], questions: Collection[str], checker: Checker
) -> None:
    """A misspelt check has no findings, and so would pass for ever."""
    policy = evaluator.policy.file
    parts = (policy, *policy.services.values())
    rules = [rule.name for part in parts for rule in part.rules] + [one.name for part in parts for one in part.limits]
    shares = {*all_checks(), *rules, INCOMPLETE, *SHARES}
    ambiguous = shares.intersection(questions)
    shares.update(questions)
    known = {"median": set(SCORES), "pass_rate": shares, "max_regression": shares, "max_increase": set(SPENDING)}
    places: dict[Place, Limits] = {("thresholds",): thresholds}
    for name, limits in thresholds.slices.items():
        places["thresholds", "slices", name] = limits
        if name not in slices:
            checker.report_unknown(("thresholds", "slices", name), "slice", name, slices)
    for place, limits in places.items():
        for section, names in known.items():
            for name in getattr(limits, section):
                if name in ambiguous:
                    checker.report(
                        (*place, section, name), f"{name} is both a question and a check; rename the question"
                    )
                elif name not in names:
                    checker.report_unknown((*place, section, name), "check" if names is shares else "name", name, names)
