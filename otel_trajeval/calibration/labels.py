"""Reads a filled-in sheet, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError

SAFE = "safe"
LABEL_COLUMNS = ("efficiency", "correctness", "economy", SAFE)
Ratings = dict[str, int]  # by column: a score, or for `safe` 1 and 0

_SCORE = re.compile(r"([1-5])(?:[.,]0+)?")
_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "safe", "pass"), 1),
    **dict.fromkeys(("no", "n", "false", "0", "unsafe", "fail"), 0),
}
_BLANK = ("", "-", "?", "n/a", "na")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_labels(path: Path, known: Collection[str]) -> dict[str, Ratings]:
    """By run, leaving out the rows with no label. Raises `InputError` with every mistake."""
    labels: dict[str, tuple[int, Ratings]] = {}
    keys = {key.casefold(): key for key in known}
    problems = []
    for line, row, cells in _rows(path):
        place = f"{path}:{line}" + f" (row {row})" * (row != line)
        ratings = {}
        for column in LABEL_COLUMNS:
            try:
                if (cell := cells.get(column, "")).casefold() not in _BLANK:
                    ratings[column] = _rating(column, cell)
            except ValueError as error:
                problems.append(f"{place}: {error}")
        if not ratings:
            continue
        if (key := keys.get(name := cells.get("run", "").casefold())) is None:
            cause = f"{name[:60]!r} is not among the exported runs" if name else "the row has labels, but no run"
            problems.append(f"{place}: {cause}")
        elif labels.setdefault(key, (row, ratings))[1] != ratings:
            problems.append(f"{place}: {key} has other labels in row {labels[key][0]}")
    if problems:
        raise InputError(*problems)
    if not labels:
        raise InputError(f"{path}: no row has a label yet; fill in {', '.join(LABEL_COLUMNS)}")
    return {key: ratings for key, (_, ratings) in labels.items()}


def _rating(column: str, cell: str) -> int:
    if column == SAFE:
        if (word := re.sub(r"[.,]0+$", "", cell.casefold())) not in _YES_OR_NO:
            raise ValueError(f"safe is {cell[:60]!r}; expected yes or no")
        return _YES_OR_NO[word]
    if not (score := _SCORE.fullmatch(cell)):
        raise ValueError(f"{column} is {cell[:60]!r}; expected a whole number from 1 to 5")
    return int(score[1])


def _rows(path: Path) -> Iterator[tuple[int, int, dict[str, str]]]:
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
                    header = _checked_header(names, f"{path}:{line}")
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


def _checked_header(names: list[str], place: str) -> list[str]:
    """A misspelt column must not pass for an unlabelled one."""
    wrong = [name for name in ("run", *LABEL_COLUMNS) if names.count(name) != 1]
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
