"""Packs the script, the style and, for a report, the runs into one page."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

import jinja2
import msgspec

from otel_trajeval import __version__
from otel_trajeval.gate.result import GateResult
from otel_trajeval.report.embedded import Embedded
from otel_trajeval.report.sources import Source

FORMAT = 2
_RUNS_A_PACK = 100
_VIEWS = ("overview", "list", "timeline", "run", "conversation", "tools", "graph")


class Page(NamedTuple):
    html: str
    policy: str  # its content security policy


def gate_page(result: GateResult) -> str:
    return runs_page(Source(result.suite, result.records), result)


def runs_page(source: Source, gate: GateResult | None = None) -> str:
    data = Embedded(source.records, gate)
    index = {"format": FORMAT, "caveat": source.caveat, "runsAPack": _RUNS_A_PACK} | data.index()
    created = gate.created if gate else datetime.now(UTC)
    return _page(
        ("embedded", "gate"),
        "'none'",
        title=source.title,
        created=f"{created:%Y-%m-%d %H:%M} UTC",
        # With no `<`, nothing in the data can end its element.
        index=msgspec.json.encode(index).decode().replace("<", "\\u003c"),
        packs=_packs(data.details()),
    ).html


def _page(scripts: Iterable[str], may_connect_to: str, **fields: Any) -> Page:
    script = "\n".join(_asset(f"{name}.js") for name in ("elements", "address", *scripts, *_VIEWS, "app"))
    style = _asset("style.css")
    policy = (
        f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        f"connect-src {may_connect_to}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return Page(template.render(version=__version__, script=script, style=style, policy=policy, **fields), policy)


def _asset(name: str) -> str:
    return (files("otel_trajeval.report") / "assets" / name).read_text("utf-8")


def _packs(details: Iterator[object]) -> Iterator[str]:
    while some := [*islice(details, _RUNS_A_PACK)]:
        yield base64.b64encode(gzip.compress(msgspec.json.encode(some), 6, mtime=0)).decode()


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
