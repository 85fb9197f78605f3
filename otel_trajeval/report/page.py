"""Packs the runs into one page with the views."""

import base64
import gzip
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

import msgspec

from otel_trajeval.gate.result import GateResult
from otel_trajeval.report.embedded import Embedded
from otel_trajeval.report.shell import page
from otel_trajeval.report.sources import Source

FORMAT = 2
_RUNS_A_PACK = 100


def gate_page(result: GateResult) -> str:
    return runs_page(Source(result.suite, result.records), result)


def runs_page(source: Source, gate: GateResult | None = None) -> str:
    data = Embedded(source.records, gate)
    index = {"format": FORMAT, "caveat": source.caveat, "runsAPack": _RUNS_A_PACK} | data.index()
    created = gate.created if gate else datetime.now(UTC)
    return page(
        ("embedded", "gate"),
        "'none'",
        index,
        title=source.title,
        created=f"{created:%Y-%m-%d %H:%M} UTC",
        packs=_packs(data.details()),
    ).html


def _packs(details: Iterator[object]) -> Iterator[str]:
    while some := [*islice(details, _RUNS_A_PACK)]:
        yield base64.b64encode(gzip.compress(msgspec.json.encode(some), 6, mtime=0)).decode()
