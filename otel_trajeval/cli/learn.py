"""`trajeval learn`."""

from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH
from otel_trajeval.cli.terminal import print_json, progress_bar, say


@click.command(epilog=FILES_HELP)
@options.optional_files
@click.option("--config", type=PATH, help="Read the good runs in the history of this service configuration.")
@options.since
@options.until
@options.service
@options.version
@click.option("--output", "-o", "destination", type=PATH, help="Write the policy to this file.")
@click.option(
    "--min-runs", type=click.IntRange(1), default=3, help="Comment out a rule that is based on fewer runs than this."
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@options.output_format
def learn(
    files: Sequence[Path],
    config: Path | None,
    since: str | None,
    until: str | None,
    service: str | None,
    version: str | None,
    destination: Path | None,
    min_runs: int,
    force: bool,
    output: str,
) -> None:
    """Propose a policy from good runs."""
    from otel_trajeval.learn.history import observe_history
    from otel_trajeval.learn.observations import observe
    from otel_trajeval.learn.policy import propose, save
    from otel_trajeval.recorded.runs import load_runs

    if destination is None:
        options.refuse("--force", because="no file is written without --output")
    options.files_or_history(files, config)
    with progress_bar() as progress:
        if config is None:
            seen = observe(load_runs(files, progress))
        else:
            where = options.history_filter(since, until, service, version)
            seen = observe_history(options.service_settings(config), where, progress)
    policy = propose(seen, min_runs)
    if destination is not None:
        save(policy, destination, replace=force)
    if output == "json":
        print_json({"runs": seen.runs, "policy": policy})
    else:
        say(
            f"Wrote {destination} from {seen.runs} runs. Read it before you use it." if destination else policy.rstrip()
        )
