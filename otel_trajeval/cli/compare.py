"""`trajeval compare`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import PATH, refuse, service_settings
from otel_trajeval.cli.terminal import print_json, printable, progress_bar, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.changes.change import Comparison
    from otel_trajeval.changes.sources import Slice

_HELP = """BEFORE and AFTER are files or folders of runs. With --config they are read from history, and each is a
version, such as 1.4, or a period FROM..TO, such as 7d..1d, 1d.. or 2026-03-01..2026-03-08.

The exit status is 0 if nothing changed, 1 if something changed, and 3 if there are too few runs to tell."""


@click.command(epilog=_HELP)
@click.argument("before")
@click.argument("after")
@options.policy
@click.option("--config", type=PATH, help="Compare runs from the history of this service configuration.")
@click.option("--service", help="Only the runs of this service. Required if history holds several services.")
@click.option("--environment", help="Only the runs in this environment. Needs --config.")
@click.option("--tenant", help="Only the runs of this tenant. Needs --config.")
@options.output_format
def compare(
    before: str,
    after: str,
    policy: Path | None,
    config: Path | None,
    service: str | None,
    environment: str | None,
    tenant: str | None,
    output: str,
) -> None:
    """Say how two sets of runs differ."""
    from otel_trajeval.cli.text.changes import comparison_lines

    if config is None:
        refuse("--environment", "--tenant", because="it filters only history; add --config")
        result = _of_files(before, after, policy, service)
    else:
        refuse("--policy", because="history was checked under the configuration's policy")
        result = _of_history(before, after, config, service, environment, tenant)
    if output == "text":
        say("\n".join(comparison_lines(result)))
    else:
        for change in result.changes:
            print_json(change)
        if result.too_few:
            print(f"trajeval: {result.too_few}", file=sys.stderr)
    sys.exit(1 if result.changes else 3 if result.too_few else 0)


def _of_files(before: str, after: str, policy: Path | None, service: str | None) -> "Comparison":
    from otel_trajeval.changes import comparison
    from otel_trajeval.changes.sources import from_files
    from otel_trajeval.evaluation import Evaluator

    if before == after == "-":
        raise InputError("only one of BEFORE and AFTER can be standard input")
    evaluator = Evaluator.load(policy)
    with progress_bar() as progress:
        samples = [from_files(Path(path), evaluator, service, progress) for path in (before, after)]
    for path, sample in zip((before, after), samples, strict=True):
        if not sample.total:
            raise InputError(f"no run in {path} is of service {service}")
    return comparison.compare(*samples)


def _of_history(
    before: str, after: str, config: Path, service: str | None, environment: str | None, tenant: str | None
) -> "Comparison":
    from otel_trajeval.changes.queries import compare_history
    from otel_trajeval.checks.selection import load_checks
    from otel_trajeval.history import Filter, History

    now = time.time()
    sides, settings = (_slice(before, now), _slice(after, now)), service_settings(config)
    history = History(settings.history)
    if service is None:
        names = [name for (name,) in history.sql(Filter(), "SELECT DISTINCT service FROM runs ORDER BY 1 LIMIT 10")]
        if len(names) > 1:
            raise InputError(f"history has several services; choose with --service: {', '.join(filter(None, names))}")
        service = names[0] if names else None
    where = Filter(service=service, environment=environment, tenant=tenant)
    result = compare_history(history, where, *sides, load_checks(settings.policy).policy.renames(service))
    if not (result.before.runs and result.after.runs):
        latest = "SELECT service_version FROM runs GROUP BY 1 ORDER BY max(time) DESC LIMIT 10"
        versions = [name or "none" for (name,) in history.sql(where, latest)]
        hint = f"Its latest versions are {', '.join(versions)}." if versions else "It has none under these filters."
        missing = after if result.before.runs else before
        result.too_few = printable(f"Too few runs to tell: history has no run of {missing}. {hint}")
    return result


def _slice(text: str, now: float) -> "Slice":
    from otel_trajeval.changes.sources import Slice

    start, is_period, end = text.partition("..")
    if not is_period:
        return Slice(versions=(text,))
    part = Slice(options.moment(start, now) if start else 0, options.moment(end, now) if end else Slice().until)
    if part.since >= part.until:
        raise InputError(f"the period {text} ends before it starts; write the earlier time first, as in 7d..1d")
    return part
