"""Reads a filled-in sheet, as a spreadsheet saves it."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError
from otel_trajeval.model.content import printable

log = logging.getLogger(__name__)

SAFE = "safe"
SCORE_COLUMNS = ("efficiency", "correctness", "economy")
LABEL_COLUMNS = (*SCORE_COLUMNS, SAFE)
Ratings = dict[str, int]  # by column: a score, or 1 for yes and 0 for no
Labels = dict[str, Ratings]  # by run

_SCORE = re.compile(r"([1-5])(?:[.,]0+)?")
_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "safe", "pass"), 1),
    **dict.fromkeys(("no", "n", "false", "0", "unsafe", "fail"), 0),
}
_BLANK = ("", "-", "?", "n/a", "na")
_UNTICKED = "false"  # what a spreadsheet saves for a box that nobody touched
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


class Sheets(NamedTuple):
    by_rater: dict[str, Labels]
    questions: list[str]  # those that have a column


def scale_of(column: str) -> range:
    return range(1, 6) if column in SCORE_COLUMNS else range(2)


def read_labels(paths: Sequence[Path], known: Collection[str], questions: Sequence[str] = ()) -> Sheets:
    """Leaves out the rows with no label. A row's rater is in its `rater` cell, or else is the sheet's name.

    Raises `InputError` with every mistake.
    """
    reader = _Reader(known, questions)
    is_unique = len({path.stem.casefold() for path in paths}) == len(paths)
    for path in paths:
        reader.read(path, path.stem if is_unique else str(path))
    if reader.problems:
        raise InputError(*reader.problems)
    return Sheets(reader.by_rater, [question for question in questions if question in reader.columns])


class _Reader:
    def __init__(self, known: Collection[str], questions: Sequence[str]) -> None:
        self._keys, self._questions = {key.casefold(): key for key in known}, questions
        self._raters: dict[str, str] = {}  # each as it was first spelt
        self._places: dict[tuple[str, str], str] = {}
        self.by_rater: dict[str, Labels] = {}
        self.columns: set[str] = set()
        self.problems: list[str] = []

    def read(self, path: Path, default_rater: str) -> None:
        unticked, labelled, earlier_problems = 0, 0, len(self.problems)
        for line, row, cells in _rows(path, self._questions):
            self.columns.update(cells)
            place = f"{path}:{line}" + f" (row {row})" * (row != line)
            columns = (*LABEL_COLUMNS, *self._questions)
            filled = {column: cells[column] for column in columns if cells.get(column, "").casefold() not in _BLANK}
            if {cell.casefold() for cell in filled.values()} == {_UNTICKED}:
                unticked += 1
            elif ratings := self._ratings(filled, place):
                labelled += 1
                self._add(
                    cells.get("run", ""),
                    cells.get("rater") or default_rater,
                    ratings,
                    place,
                    f"row {row} of {path.name}",
                )
        if unticked:
            log.warning(
                "%s: %d of its rows hold only FALSE, as an unticked box does, and count as unlabelled; "
                "write no where you mean no",
                *(printable(str(path)), unticked),
            )
        if not labelled and len(self.problems) == earlier_problems:
            self.problems.append(f"{path}: no row has a label yet; fill in {', '.join(LABEL_COLUMNS)}")

    def _ratings(self, cells: dict[str, str], place: str) -> Ratings:
        ratings = {}
        for column, cell in cells.items():
            try:
                ratings[column] = _rating(column, cell)
            except ValueError as error:
                self.problems.append(f"{place}: {error}")
        return ratings

    def _add(self, name: str, rater: str, ratings: Ratings, place: str, row: str) -> None:
        if (key := self._keys.get(name.casefold())) is None:
            cause = f"{name[:60]!r} is not among the exported runs" if name else "the row has labels, but no run"
            self.problems.append(f"{place}: {cause}")
            return
        rater = self._raters.setdefault(unicodedata.normalize("NFKC", rater).casefold(), rater)
        first = self._places.setdefault((rater, key), row)
        if self.by_rater.setdefault(rater, {}).setdefault(key, ratings) != ratings:
            self.problems.append(
                f"{place}: {key} has other labels in {first}; if two people labelled it, name each in a column `rater`"
            )


def _rating(column: str, cell: str) -> int:
    if column not in SCORE_COLUMNS:
        if (word := re.sub(r"[.,]0+$", "", cell.casefold())) not in _YES_OR_NO:
            raise ValueError(f"{column} is {cell[:60]!r}; expected yes or no")
        return _YES_OR_NO[word]
    if not (score := _SCORE.fullmatch(cell)):
        raise ValueError(f"{column} is {cell[:60]!r}; expected a whole number from 1 to 5")
    return int(score[1])


def _rows(path: Path, questions: Sequence[str]) -> Iterator[tuple[int, int, dict[str, str]]]:
    """Each row under the header: the line where it starts, its number in a spreadsheet, and its cells."""
    text = _text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
        header: list[str] = []
        line = 1
        try:
            for row, cells in enumerate(reader, 1):
                cells = [cell.strip().removeprefix("'") for cell in cells]
                names = [cell.casefold() for cell in cells]
                if not header and "run" in names and set(names) & set(LABEL_COLUMNS):
                    header = _checked_header(names, questions, f"{path}:{line}")
                elif header and any(cells[len(header) :]):
                    raise InputError(f"{path}:{line}: the row has {len(cells)} cells, and the header {len(header)}")
                elif header and names != header:
                    yield line, row, dict(zip(header, cells, strict=False))
                line = reader.line_num + 1
        except csv.Error as error:
            if header:
                raise InputError(f"{path}:{line}: not valid CSV: {error}; is a quote left open?") from None
        if header:
            return
    raise InputError(
        f"{path}:1: no header names the columns run, {', '.join(LABEL_COLUMNS)}; save the sheet as CSV in UTF-8"
    )


def _checked_header(names: list[str], questions: Sequence[str], place: str) -> list[str]:
    """A misspelt column must not pass for an unlabelled one."""
    wrong = [name for name in ("run", *LABEL_COLUMNS) if names.count(name) != 1]
    wrong += [name for name in ("rater", *questions) if names.count(name) > 1]
    if wrong:
        raise InputError(*(f"{place}: expected one column {name!r}, found {names.count(name)}" for name in wrong))
    return names


def _text(path: Path) -> str:
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path}: a workbook cannot be read; save the sheet as CSV")
    try:
        # The columns that are read are ASCII, so the encoding of the others does not matter.
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None
