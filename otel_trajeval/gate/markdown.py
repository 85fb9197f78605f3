"""A gate result as a comment on a pull request."""

import re
from collections.abc import Iterator

from otel_trajeval.gate.result import GateResult
from otel_trajeval.gate.summary import Summary, summarise
from otel_trajeval.model.content import printable

MAX_LENGTH = 65_000  # GitHub refuses a comment of more than 65,536 characters
_HEADINGS = {"pass": "✅ Gate passed", "fail": "❌ Gate failed", "inconclusive": "⚠️ Gate inconclusive"}
_MARKS = {"fail": "❌", "pass": "✅", "": ""}
_MAX_FLIPS, _MAX_TEXT = 100, 600


def as_markdown(result: GateResult) -> str:
    text = ""
    for block in _blocks(summarise(result, most=10)):
        if len(text) + len(block) > MAX_LENGTH:
            return text + "The rest is in the JSON result.\n"
        text += block + "\n\n"
    return text.rstrip() + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield f"## {_HEADINGS[summary.status]}: {summary.headline}"
    for reason in summary.reasons:
        yield f"- **{reason.title}** {_code(reason.text)}"
        if reason.output:
            yield _fenced(reason.output)
    for diff in summary.diffs:
        yield f"- **task** {_code(diff.title)}"
        yield _fenced("\n".join(diff.lines), "diff")
    if summary.lines:
        rows = [["", *summary.columns], [":-:", ":--", *["--:"] * (len(summary.columns) - 1)]]
        for line in summary.lines:
            label, *cells = line.cells
            cells = [cell.replace("*", r"\*").replace("<", "&lt;") for cell in cells]
            rows.append([_MARKS[line.status], _code(label).replace("|", r"\|"), *cells])
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield summary.footnote.replace("*", r"\*")
    for what, flips in (("broke", summary.broke), ("were fixed", summary.fixed)):
        if flips:
            yield f"<details><summary>Tasks that {what}: {len(flips)}</summary>\n\n" + (
                ", ".join(map(_code, flips[:_MAX_FLIPS])) + ", …" * (len(flips) > _MAX_FLIPS) + "\n\n</details>"
            )
    if summary.changes:
        yield "\n".join(f"- **changed** {_code(change.replace('`', ''))}" for change in summary.changes)
    if summary.notices:
        yield "\n".join(f"- **note** {_code(notice)}" for notice in summary.notices)
    yield _code(summary.versions)


def _code(text: str) -> str:
    """Escaping is not enough: outside code, GitHub still links `@name`, `#12` and addresses."""
    text = printable(text[:_MAX_TEXT] + "…" * (len(text) > _MAX_TEXT))
    fence = _longer_than_any_in(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _fenced(output: str, language: str = "") -> str:
    fence = _longer_than_any_in(output, 3)
    return "\n".join(f"  {line}" for line in (fence + language, *map(printable, output.split("\n")), fence))


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
