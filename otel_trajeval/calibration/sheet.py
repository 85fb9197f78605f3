"""The sheet that people fill in. It shows no score of the judge's, which would sway them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from otel_trajeval.calibration.labels import LABEL_COLUMNS
from otel_trajeval.calibration.sample import Item
from otel_trajeval.model import Step
from otel_trajeval.model.content import as_text, printable

Filled = dict[str, dict[str, str]]  # the cells that are known already, by run and column

_MAX_CELL = 16_000  # characters. Excel takes 32,767 units of UTF-16, and a character may be two.


def sheet_text(items: list[Item], delimiter: str, questions: Sequence[str], filled: Filled | None = None) -> str:
    # A spreadsheet that expects another delimiter ignores the quotes, and starts a cell at each of its own.
    others = ",;\t".replace(delimiter, "")
    formula = re.compile(rf'(?:^|(?<=[\n{others}]))(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel does not read UTF-8
    writer = csv.writer(text, delimiter=delimiter)
    labels = (*LABEL_COLUMNS, *questions)
    writer.writerow(("run", "risk", "why", "drawn", *labels, "notes", "request", "steps", "answer", "findings"))
    for item in items:
        writer.writerow(
            formula.sub("'", cell)[:_MAX_CELL] for cell in _cells(item, labels, (filled or {}).get(item.key, {}))
        )
    return text.getvalue()


def _cells(item: Item, labels: Sequence[str], filled: dict[str, str]) -> Iterator[str]:
    run = item.run
    yield from (printable(item.key), item.risk, item.why, item.drawn)
    yield from (_line(filled.get(column, ""), _MAX_CELL // 2) for column in (*labels, "notes"))
    yield _line(run.query or "", _MAX_CELL // 2)
    yield _steps([*(("earlier", step) for step in run.history), *enumerate(run.steps)])
    yield _line(run.final_answer or f"(no answer was recorded; outcome: {run.outcome})", _MAX_CELL // 2)
    yield "\n".join(_line(f"{each.level} {each.check}: {each.message}", 500) for each in item.verdict.findings)


def _steps(steps: list[tuple[object, Step]]) -> str:
    """Content is cut until every step fits. Past that, the cell says how many are left out."""
    for width in (4000, 1000, 300, 100, 30, 0):
        lines = [f"{number}. {_step(step, width)}" for number, step in steps]
        if len(text := "\n".join(lines)) <= _MAX_CELL:
            return text
    kept = text[: _MAX_CELL - 100].split("\n")[:-1]
    return "\n".join([*kept, f"… and {len(lines) - len(kept)} more steps"])


def _step(step: Step, width: int) -> str:
    title = _line(" ".join(filter(None, (step.actor, step.kind, step.name, step.decision))), 200)
    content = (("", step.args), ("→ ", step.output), ("failed: ", step.error))
    return " ".join([title, *(mark + _line(as_text(value), width) for mark, value in content if value and width)])


def _line(text: str, width: int) -> str:
    flat = printable(" ".join(text[: width * 4].split()))
    return flat if len(flat) <= width else f"{flat[:width]}…"
