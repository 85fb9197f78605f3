"""Commands on recorded runs."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
import msgspec

from otel_trajeval.cli import options, render
from otel_trajeval.cli.options import FILES_HELP, PATH
from otel_trajeval.cli.terminal import progress_bar, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.service.settings import ProcessorSettings

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def service_settings(config: Path) -> "ProcessorSettings":
    from otel_trajeval.service.config import load_config

    return load_config(config, needs_pipelines=False).processor


@click.command(epilog=FILES_HELP)
@options.optional_files
@options.policy
@options.goldens
@click.option("--config", type=PATH, help="The configuration of a service that keeps recent runs.")
@click.option("--trace", metavar="ID", help="Print the run that it kept with this id.")
@options.output_format
def show(
    files: Sequence[Path],
    policy: Path | None,
    goldens: Path | None,
    config: Path | None,
    trace: str | None,
    output: str,
) -> None:
    """Print runs as trees of steps, with their findings.

    Text is redacted. JSON of files is raw, so that `check` can read it.
    """
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.offline.runs import check_runs, load_runs

    if config and trace and not (files or policy or goldens):
        from otel_trajeval.offline.recent import find_run

        run, verdict = find_run(service_settings(config).storage, trace)
        print_json(run) if output == "json" else say("\n".join(render.tree_lines(run, verdict)))
        return
    if config or trace or not files:
        raise InputError("show needs either FILE..., or --config with --trace and no files, policy or goldens")
    evaluator = Evaluator.load(policy, goldens)
    with progress_bar() as progress:
        if output == "json":
            for run in load_runs(files, progress, evaluator):
                print_json(run)
        else:
            for run, verdict in check_runs(files, evaluator, progress):
                say("\n".join(render.tree_lines(evaluator.redacted(run), verdict)) + "\n")


@click.command(epilog=FILES_HELP)
@options.files
@options.policy
@options.goldens
@click.option("--config", type=PATH, help="Take the policy, the goldens and the judge from a service configuration.")
@options.output_format
def check(files: Sequence[Path], policy: Path | None, goldens: Path | None, config: Path | None, output: str) -> None:
    """Print a verdict for each run."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.offline.runs import check_runs

    judge = None
    if config is not None:
        settings = service_settings(config)
        policy, goldens, judge = policy or settings.policy, goldens or settings.goldens, settings.judge
    evaluator = Evaluator.load(policy, goldens)
    statuses: Counter[str] = Counter()
    with progress_bar() as progress:
        checked = check_runs(files, evaluator, progress)
        if judge is not None:
            from otel_trajeval.offline.judging import judge_all

            checked = judge_all(checked, judge, evaluator)
        unjudged = False
        for run, verdict in checked:
            statuses[verdict.status] += 1
            unjudged |= verdict.judge_error is not None
            if output == "json":
                print_json(verdict)
            else:
                say("\n".join(render.verdict_lines(run, verdict)))
    if output == "text":
        say(f"\n{render.summary(statuses)}")
    sys.exit(1 if statuses["fail"] else 3 if statuses["inconclusive"] or unjudged else 0)


@click.command(epilog=FILES_HELP)
@options.files
@click.option("--output", "-o", "destination", type=PATH, help="Write the policy here.")
@click.option(
    "--min-runs", type=click.IntRange(1), default=3, help="A rule with fewer runs behind it is left as a comment."
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@options.output_format
def learn(files: Sequence[Path], destination: Path | None, min_runs: int, force: bool, output: str) -> None:
    """Propose a policy from good runs."""
    from otel_trajeval.offline.learning import observe
    from otel_trajeval.offline.proposal import propose, save
    from otel_trajeval.offline.runs import load_runs

    with progress_bar() as progress:
        seen = observe(load_runs(files, progress))
    policy = propose(seen, min_runs)
    if destination is not None:
        save(policy, destination, replace=force)
    if output == "json":
        print_json({"runs": seen.runs, "policy": policy})
    else:
        say(
            f"Wrote {destination} from {seen.runs} runs. Read it before you use it." if destination else policy.rstrip()
        )


@click.command(epilog=FILES_HELP)
@options.files
@click.option("--endpoint", default="localhost:4317", help="host:port for gRPC, or an http(s) URL.")
@click.option("--protocol", type=click.Choice(["grpc", "http"]), help="For a URL: http, except on port 4317.")
@options.output_format
def replay(files: Sequence[Path], endpoint: str, protocol: Literal["grpc", "http"] | None, output: str) -> None:
    """Send recorded traces to an OTLP receiver."""
    import asyncio

    from otel_trajeval.offline.replay import replay as send

    with progress_bar() as progress:
        sent = asyncio.run(send(files, endpoint, protocol, progress))
    if output == "json":
        print_json(sent)
    else:
        say(f"Sent {sent.spans} spans in {sent.requests} requests; the receiver rejected {sent.rejected}.")
