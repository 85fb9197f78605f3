"""`trajeval runs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.terminal import dim, print_json, printable, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.history import Selection

_SHOWN = 50
_ALIASES = {"version": "service_version", "conversation": "conversation_id", "task": "task_id"}


@click.command(short_help="List or count the runs in a service's history.")
@options.config
@options.since
@options.until
@options.service
@options.version
@click.option("--environment", metavar="NAME", help="Only the runs in this environment.")
@click.option("--tenant", metavar="ID", help="Only the runs of this tenant.")
@click.option("--status", type=click.Choice(["pass", "fail", "inconclusive"]), help="Only the runs with this verdict.")
@click.option("--check", metavar="NAME", help="Only the runs in which this check found something.")
@click.option("--tool", metavar="NAME", help="Only the runs that called this tool.")
@click.option("--conversation", metavar="ID", help="Only the turns of this conversation.")
@click.option(
    "--trace", metavar="ID", help="Only the run with this trace id. Text output shows its path and its findings."
)
@click.option(
    "--group-by", metavar="KEY,...", help="Count the runs by keys such as tenant, service_version, check, tool or day."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 1 << 40),
    help=f"Print at most this many lines. For text output, the default is {_SHOWN}.",
)
@options.output_format
def runs(
    config: Path,
    since: str | None,
    until: str | None,
    service: str | None,
    version: str | None,
    environment: str | None,
    tenant: str | None,
    status: str | None,
    check: str | None,
    tool: str | None,
    conversation: str | None,
    trace: str | None,
    group_by: str | None,
    limit: int | None,
    output: str,
) -> None:
    """List the runs in a service's history, newest first, or count them by group."""
    from msgspec.structs import replace

    from otel_trajeval.cli.text.history import group_lines, path_lines, run_lines
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.history import listing
    from otel_trajeval.history.filters import full_trace_id
    from otel_trajeval.recorded.recent import open_history

    keys = None if group_by is None else _group_keys(group_by)
    try:
        "".join(filter(None, (service, version, environment, tenant, check, tool, conversation, trace))).encode()
    except UnicodeEncodeError:
        raise InputError("a filter's value is not valid UTF-8") from None
    loaded = load_config(config, needs_pipelines=False)
    where = replace(
        options.history_filter(since, until, service, version),
        environment=environment,
        tenant=tenant and _as_stored(tenant, service, loaded.evaluator),
        status=status,
        check=check,
        tool=tool and _as_stored(tool, service, loaded.evaluator),
        conversation_id=conversation and _as_stored(conversation, service, loaded.evaluator),
        trace_id=None if trace is None else full_trace_id(trace),
    )
    most = limit or (_SHOWN if output == "text" else None)

    def show(selection: "Selection") -> None:
        def found(limit: int | None) -> Any:
            return listing.groups(selection, keys, limit) if keys else listing.newest(selection, limit)

        if output == "json":
            for line in found(most):
                print_json(line)
        elif trace and not keys and (rows := list(selection.rows())):
            say("\n".join(path_lines(rows[0])))
        elif lines := list(found((most or 0) + 1)):
            say("\n".join(group_lines(keys, lines[:most]) if keys else run_lines(lines[:most])))
            if len(lines) > len(lines[:most]):
                say(dim(f"There are more than {most}. Narrow them down, or raise --limit."))
        else:
            say(f"No run in {history.objects.location} matches.")
            running = {one.name for one, _ in loaded.evaluator.checks.for_service(service).checks}
            if check and check not in running:
                say(f"The policy runs no check {printable(check)!r}{'' if service else ' outside `services`'}.")

    history = open_history(loaded.processor)
    history.read(where, show, scores=bool(trace))


def _group_keys(text: str) -> list[str]:
    from otel_trajeval.history.listing import GROUP_KEYS

    keys = [_ALIASES.get(key.strip(), key.strip()) for key in text.split(",")]
    if unknown := [key for key in keys if key not in GROUP_KEYS]:
        raise InputError(f"cannot group by {unknown[0]!r}; the keys are: {', '.join(GROUP_KEYS)}")
    return list(dict.fromkeys(keys))


def _as_stored(value: str, service: str | None, evaluator: "Evaluator") -> str:
    """An id that looks like personal data is stored as its placeholder."""
    from otel_trajeval.model import Trajectory

    stored = evaluator.redactor(Trajectory(service=service, steps=[])).text(value)
    if stored != value and not evaluator.hash_key:
        raise InputError(f"{value!r} is stored redacted, and can be looked up only if the service has a `hash_key`")
    return stored
