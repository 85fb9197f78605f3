"""Commands on recorded runs."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from otel_trajeval.cli import render
from otel_trajeval.cli.terminal import progress_bar, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.service.settings import ProcessorSettings

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
_FILES_HELP = "OTLP, Tempo, Jaeger or trajectory files, folders of them, or -."
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FILES_HELP)]
OptionalFiles = Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help=_FILES_HELP)]
PolicyFile = Annotated[Path | None, typer.Option("--policy", help="The policy file.")]
Goldens = Annotated[Path | None, typer.Option("--goldens", help="The folder of goldens.")]
Format = Annotated[Literal["text", "json"], typer.Option("--format", help="json prints one object a line.")]


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def service_settings(config: Path) -> "ProcessorSettings":
    from otel_trajeval.service.config import load_config

    return load_config(config, needs_pipelines=False).processor


def show(
    files: OptionalFiles = None,
    policy: PolicyFile = None,
    goldens: Goldens = None,
    config: Annotated[Path | None, typer.Option(help="The configuration of a service that keeps recent runs.")] = None,
    trace: Annotated[str | None, typer.Option(metavar="ID", help="Print the run that it kept with this id.")] = None,
    output: Format = "text",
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
    raise typer.Exit(1 if statuses["fail"] else 3 if statuses["inconclusive"] or unjudged else 0)


def learn(
    files: Files,
    destination: Annotated[Path | None, typer.Option("--output", "-o", help="Write the policy here.")] = None,
    min_runs: Annotated[int, typer.Option(min=1, help="A rule with fewer runs behind it is left as a comment.")] = 3,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")] = False,
    output: Format = "text",
) -> None:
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
