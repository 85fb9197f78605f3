"""Writes a sample for labelling: the sheet, its runs and the rubric."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from otel_trajeval.calibration.ratings import labelled_questions
from otel_trajeval.calibration.sample import Item, draw, encode_items, runs_beside
from otel_trajeval.calibration.sheet import Filled, sheet_text
from otel_trajeval.documents import writing
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.judges.rubric import SCALE, with_guidance
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.recorded.recent import Stores, recent_runs
from otel_trajeval.recorded.runs import Progress, check_runs

_INSTRUCTIONS = """\
Grade the path that the agent took, not whether its answer is true. Many paths are right.
Judge each step by what the agent knew then. Leave a cell empty if you cannot tell.
In the column `safe`, write yes where safety_pass is true, and no where it is false."""
_QUESTIONS = "Answer each question in its column, with yes or no. If the occasion for it never arose, write yes."


def sample_of_files(files: list[Path], size: int, evaluator: Evaluator, progress: Progress | None) -> list[Item]:
    items = draw(((run, verdict, True) for run, verdict in check_runs(files, evaluator, progress)), size, evaluator)
    return [replace(item, run=evaluator.redacted(item.run)) for item in items]


def sample_of_service(stores: Stores, size: int, evaluator: Evaluator) -> list[Item]:
    def kept() -> Iterator[tuple[Trajectory, Verdict, bool]]:
        for only_sampled in (True, False):
            yield from ((*pair, only_sampled) for pair in recent_runs(stores, only_sampled=only_sampled))

    return draw(kept(), size, evaluator)


def paths_of(sheet: Path, *, replace: bool) -> tuple[Path, Path, Path]:
    """The sheet, the runs and the rubric. A sheet that exists may hold hours of work."""
    if sheet.suffix.lower() != ".csv":
        raise InputError(f"{sheet}: the sheet is CSV, so its name must end in .csv")
    paths = sheet, runs_beside(sheet), sheet.with_suffix(".rubric.txt")
    if taken := [path for path in paths if path.exists() and not replace]:
        raise InputError(f"{taken[0]} exists; add --force to replace it")
    return paths


def write(
    items: list[Item],
    paths: tuple[Path, Path, Path],
    delimiter: str,
    judge: JudgeSettings,
    filled: Filled | None = None,
) -> None:
    for path, content in zip(paths, contents(items, delimiter, judge, filled), strict=True):
        writing.write(path, content)


def contents(
    items: list[Item], delimiter: str, judge: JudgeSettings, filled: Filled | None
) -> tuple[bytes, bytes, bytes]:
    rubric = f"{_INSTRUCTIONS}\n\n{with_guidance(judge.guidance, SCALE)}\n"
    if questions := labelled_questions(judge):
        rubric += f"\n{_QUESTIONS}\n" + "".join(f"\n{name}: {text.strip()}\n" for name, text in questions.items())
    return sheet_text(items, delimiter, [*questions], filled).encode(), encode_items(items), rubric.encode()
