"""Commands on recorded runs."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from otel_trajeval.cli import render
from otel_trajeval.cli.terminal import progress_bar, say
from otel_trajeval.model import Trajectory, Verdict

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="OTLP, Tempo, Jaeger or trajectory files, folders of them, or -."),
]
PolicyFile = Annotated[Path | None, typer.Option("--policy", help="The policy file.")]
Goldens = Annotated[Path | None, typer.Option("--goldens", help="The folder of goldens.")]
Format = Annotated[Literal["text", "json"], typer.Option("--format", help="json prints one object a line.")]


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def show(files: Files, policy: PolicyFile = None, goldens: Goldens = None, output: Format = "text") -> None:
    """Print runs as trees of steps, with their findings."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.offline.runs import load_runs

    evaluator = Evaluator.load(policy, goldens)
    with progress_bar() as progress:
        for run in load_runs(files, progress):
            if output == "json":
                print_json(run)
            else:
                say("\n".join(render.tree_lines(run, evaluator.evaluate(run))) + "\n")


def check(
    files: Files,
    policy: PolicyFile = None,
    goldens: Goldens = None,
    config: Annotated[
        Path | None, typer.Option(help="Take the policy, the goldens and the judge from a service configuration.")
    ] = None,
    output: Format = "text",
) -> None:
    """Print a verdict for each run."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.offline.runs import load_runs

    judge = None
    if config is not None:
        from otel_trajeval.service.config import load_config

        settings = load_config(config, needs_pipelines=False).processor
        policy, goldens, judge = policy or settings.policy, goldens or settings.goldens, settings.judge
    evaluator = Evaluator.load(policy, goldens)
    statuses: Counter[str] = Counter()
    with progress_bar() as progress:
        checked: Iterable[tuple[Trajectory, Verdict]] = (
            (run, evaluator.evaluate(run, name_golden=True)) for run in load_runs(files, progress)
        )
        if judge is not None:
            from otel_trajeval.offline.judging import judge_all

            checked = judge_all(checked, judge, evaluator.goldens)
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
    raise typer.Exit(1 if statuses["fail"] else 3 if statuses["inconclusive"] or unjudged else 0)


def replay(
    files: Files,
    endpoint: Annotated[str, typer.Option(help="host:port for gRPC, or an http(s) URL.")] = "localhost:4317",
    protocol: Annotated[
        Literal["grpc", "http"] | None, typer.Option(help="For a URL: http, except on port 4317.")
    ] = None,
    output: Format = "text",
) -> None:
    """Send recorded traces to an OTLP receiver."""
    import asyncio

    from otel_trajeval.offline.replay import replay as send

    with progress_bar() as progress:
        sent = asyncio.run(send(files, endpoint, protocol, progress))
    if output == "json":
        print_json(sent)
    else:
        say(f"Sent {sent.spans} spans in {sent.requests} requests; the receiver rejected {sent.rejected}.")
