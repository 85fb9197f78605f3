"""`trajeval check`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import print_json, progress_bar, say
from otel_trajeval.cli.text.runs import summary, verdict_lines


@click.command(epilog=FILES_HELP)
@options.files
@options.policy
@options.goldens
@click.option("--config", type=PATH, help="Take the policy, the goldens and the judge from a service configuration.")
@options.output_format
def check(files: Sequence[Path], policy: Path | None, goldens: Path | None, config: Path | None, output: str) -> None:
    """Print a verdict for each run."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.recorded.runs import check_runs

    judge = None
    if config is not None:
        settings = service_settings(config)
        if policy and goldens and settings.judge is None:
            options.refuse("--config", because="it names no judge, and --policy and --goldens replace the rest")
        policy, goldens, judge = policy or settings.policy, goldens or settings.goldens, settings.judge
    evaluator = Evaluator.load(policy, goldens)
    statuses: Counter[str] = Counter()
    with progress_bar() as progress:
        checked = check_runs(files, evaluator, progress)
        if judge is not None:
            from otel_trajeval.judges.batch import judge_all

            checked = judge_all(checked, judge, evaluator)
        unjudged, exempted = False, 0
        for run, verdict in checked:
            statuses[verdict.status] += 1
            exempted += sum(one.findings for one in verdict.exempted or ())
            unjudged |= verdict.judge_error is not None
            if output == "json":
                print_json(verdict)
            else:
                say("\n".join(verdict_lines(run, verdict)))
    if output == "text":
        say(f"\n{summary(statuses, exempted)}")
    sys.exit(1 if statuses["fail"] else 3 if statuses["inconclusive"] or unjudged else 0)
