"""Packs the runs, the script and the style into one page."""

import base64
import gzip
import hashlib
from datetime import UTC, datetime
from importlib.resources import files

import jinja2
import msgspec

from otel_trajeval import __version__
from otel_trajeval.gate.result import GateResult
from otel_trajeval.gate.summary import summarise
from otel_trajeval.report.digest import edges_of, groups_of
from otel_trajeval.report.sources import Source
from otel_trajeval.report.views import details_of, row_of

FORMAT = 1
_RUNS_A_PACK = 100
_SCRIPTS = ("elements", "data", "overview", "list", "timeline", "run", "graph", "app")


def gate_page(result: GateResult) -> str:
    return runs_page(Source(result.suite, result.records), result)


def runs_page(source: Source, gate: GateResult | None = None) -> str:
    records = source.records
    slices = {task.id: task.slice for task in gate.tasks} if gate else {}
    index = {
        "format": FORMAT,
        "caveat": source.caveat,
        "gate": gate and summarise(gate, most=8),
        "flipped": gate and [flip.task_id for flip in gate.flips],
        "groups": groups_of(records),
        "edges": edges_of(records),
        "runs": [row_of(record, slices) for record in records],
        "runsAPack": _RUNS_A_PACK,
    }
    packs = (
        _packed([*map(details_of, records[start : start + _RUNS_A_PACK])])
        for start in range(0, len(records), _RUNS_A_PACK)
    )
    script, style = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS), _asset("style.css")
    created = gate.created if gate else datetime.now(UTC)
    return (
        jinja2.Environment(autoescape=True)
        .from_string(_asset("page.html"))
        .render(
            title=source.title,
            created=f"{created:%Y-%m-%d %H:%M} UTC",
            version=__version__,
            # With no `<`, nothing in the data can end its element.
            index=msgspec.json.encode(index).decode().replace("<", "\\u003c"),
            packs=packs,
            script=script,
            style=style,
            policy=f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'",
        )
    )


def _asset(name: str) -> str:
    return (files("otel_trajeval.report") / "assets" / name).read_text("utf-8")


def _packed(value: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(value), 6, mtime=0)).decode()


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
