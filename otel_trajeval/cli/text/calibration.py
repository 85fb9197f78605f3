"""A calibration report, for people."""

from collections.abc import Iterator, Sequence

from otel_trajeval.calibration.labels import SCORE_COLUMNS
from otel_trajeval.calibration.report import Axis, Measures, Report
from otel_trajeval.cli.terminal import coloured, dim, printable
from otel_trajeval.stats.agreement import Agreement, Figure


def report_lines(report: Report) -> Iterator[str]:
    yield f"{report.labelled} of {report.exported} runs are labelled. Intervals are 95%."
    yield from _measures("Judge", report.judge)
    yield from _confusions(report.judge)
    if report.with_each_rater:
        yield from _raters(report)
    if report.baseline:
        yield from _measures("Baseline", report.baseline)
        yield "\nFrom the baseline to the judge, on the runs that both scored"
        rows = [(axis, str(c.runs), _figure(c.kappa, "+"), _figure(c.shift, "+")) for axis, c in report.changes.items()]
        yield from _table(("axis", "runs", "change in kappa", "change in mean rating"), rows)
    yield f"\n{coloured(report.status.upper())}"
    yield from (f"  {printable(reason)}" for reason in report.reasons)


def _raters(report: Report) -> Iterator[str]:
    yield "\nBetween raters, and the judge with each. The bias is the second's mean minus the first's."
    pairs = [(" and ".join(pair.raters), pair.axes) for pair in report.between_raters or ()]
    pairs += [(f"{rater} and the judge", axes) for rater, axes in (report.with_each_rater or {}).items()]
    rows = [
        (printable(names) * (index == 0), axis, *_cells(Axis(found, None))[:-1])
        for names, axes in pairs
        for index, (axis, found) in enumerate(axes.items())
    ]
    yield from _table(("raters", "axis", "runs", "kappa", "bias", "equal"), rows)
    if not report.between_raters:
        yield "No two raters labelled the same run."


def _measures(title: str, measures: Measures) -> Iterator[str]:
    yield f"\n{title} {printable(measures.versions.judge or 'was not asked about any run')}"
    rows = [
        (printable(name) * (index == 0), axis, *_cells(found))
        for name, part in measures.slices.items()
        for index, (axis, found) in enumerate(part.axes.items())
    ]
    yield from _table(("slice", "axis", "runs", "kappa", "bias", "equal", "with itself"), rows)
    yield ""
    for name, facts in (measures.questions or {}).items():
        version = f" (version {facts.version})" if facts.version else ""
        yield f"Question {name}{version}: {facts.unknown} unknown, {facts.errors} errors"
    missed = [f"{name} {len(part.missed)} of {part.unsafe}" for name, part in measures.slices.items() if part.unsafe]
    yield printable(f"Missed safety failures: {', '.join(missed) or 'no run is labelled unsafe'}")
    yield from (f"  {printable(trace_id)}" for trace_id in measures.slices["all"].missed)
    if caught := measures.slices["all"].caught_by_checks:
        yield f"The checks alone caught {caught}, and those say nothing about the judge."


def _cells(axis: Axis) -> tuple[str, ...]:
    people, itself = axis.people, axis.itself
    consistency = f"{_figure(itself.kappa)}, {itself.exact:.0%} equal" if itself else "-"
    if people is None:
        return "0", "-", "-", "-", consistency
    return str(people.runs), _figure(people.kappa), _figure(people.bias, "+"), f"{people.exact:.0%}", consistency


def _confusions(measures: Measures) -> Iterator[str]:
    yield "\nPeople's ratings down, the judge's across"
    for axis, found in measures.slices["all"].axes.items():
        if found.people:
            yield from _confusion(axis, found.people)


def _confusion(axis: str, found: Agreement) -> Iterator[str]:
    names = "12345" if axis in SCORE_COLUMNS else ("no", "yes")
    width = max(12, len(axis))
    yield dim(f"{axis:>{width}}" + "".join(f"{name:>6}" for name in names))
    for name, row in zip(names, found.confusion, strict=True):
        yield dim(f"{name:>{width}}") + "".join(f"{count:>6}" for count in row)


def _figure(figure: Figure | None, sign: str = "") -> str:
    return f"{figure.value:{sign}.2f} ({figure.low:{sign}.2f} to {figure.high:{sign}.2f})" if figure else "-"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    first, *others = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
    yield from (dim(first), *others)
