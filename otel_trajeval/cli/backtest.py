"""`trajeval backtest`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, refuse
from otel_trajeval.cli.terminal import print_json, progress_bar, say

_HELP = f"""{FILES_HELP}

The exit status is 0 whether or not the findings change, and 3 if there are too few runs to tell."""


@click.command(short_help="Say what a new policy would have found, and would no longer find.", epilog=_HELP)
@options.optional_files
@click.option("--policy", type=PATH, required=True, help="The new policy.")
@click.option(
    "--against", type=PATH, help="The old policy, when you give files. By default, the built-in checks with no policy."
)
@options.goldens
@click.option("--config", type=PATH, help="Try the new policy on the history of this service configuration.")
@options.since
@options.until
@options.service
@options.version
@options.output_format
def backtest(
    files: Sequence[Path],
    policy: Path,
    against: Path | None,
    goldens: Path | None,
    config: Path | None,
    since: str | None,
    until: str | None,
    service: str | None,
    version: str | None,
    output: str,
) -> None:
    """Try a new policy on a service's history, or on files of runs. It changes nothing."""
    from otel_trajeval.backtest.files import backtest_files
    from otel_trajeval.backtest.stored import backtest_history
    from otel_trajeval.cli.text.backtest import caveats, move_lines
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.recorded.recent import kept_content, open_history

    options.files_or_history(files, config)
    if config is None:
        old, new = Evaluator.load(against, goldens), Evaluator.load(policy, goldens)
        with progress_bar() as progress:
            result = backtest_files(files, old, new, progress)
    else:
        refuse("--against", "--goldens", because="history already holds the findings of the service's own policy")
        where, loaded = (
            options.history_filter(since, until, service, version),
            load_config(config, needs_pipelines=False),
        )
        history, new = open_history(loaded.processor), Evaluator.load(policy, loaded.processor.goldens)
        new.hash_key = loaded.evaluator.hash_key
        with kept_content(loaded.processor) as content, progress_bar() as progress:
            result = backtest_history(history, where, content, loaded.evaluator, new, progress)
    if output == "text":
        say("\n".join([*move_lines(result), *caveats(result)]))
    else:
        for move in result.checks:
            if move.moves:
                print_json(move)
        for line in caveats(result):
            print(f"trajeval: {line}", file=sys.stderr)
    sys.exit(3 if not result.runs or any(move.is_blind for move in result.checks) else 0)
