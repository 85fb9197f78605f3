"""Runs every trial of a suite, several at once, and reads each one's spans as a run."""

import asyncio
import secrets

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.gate.command import CommandResult, environment, run_command
from otel_trajeval.gate.decision import TrialError
from otel_trajeval.gate.receiver import TrialReceiver
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.gate.suite import Suite
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import Fragment
from otel_trajeval.recorded.runs import Progress
from otel_trajeval.recorded.traces import Traces
from otel_trajeval.redaction.redactor import Redactor

_SHOWN_LINES, _SHOWN_WIDTH = 12, 300


def run_trials(suite: Suite, command: str, progress: Progress | None) -> tuple[list[Trajectory], list[TrialError]]:
    """In the suite's order, however the commands finish."""
    wanted = [(task, trial) for task in suite.tasks for trial in range(1, task.trials + 1)]
    slots, done = asyncio.Semaphore(suite.concurrency), 0

    async def one(task: TaskRuns, trial: int) -> tuple[Trajectory | None, TrialError | None]:
        nonlocal done
        async with slots:
            outcome = await _trial(suite, command, task, trial)
        done += 1
        if progress:
            progress("trials", done, len(wanted))
        return outcome

    async def every() -> list[tuple[Trajectory | None, TrialError | None]]:
        return await asyncio.gather(*(one(*pair) for pair in wanted))

    outcomes = asyncio.run(every())
    return [run for run, _ in outcomes if run], [trial_error for _, trial_error in outcomes if trial_error]


async def _trial(suite: Suite, command: str, task: TaskRuns, trial: int) -> tuple[Trajectory | None, TrialError | None]:
    trace_id, span_id, text = secrets.token_bytes(16), secrets.token_bytes(8), suite.inputs[task.id] or ""
    receiver = TrialReceiver()
    async with receiver.listening() as endpoint:
        variables = environment(task, text, trial, endpoint, f"00-{trace_id.hex()}-{span_id.hex()}-01")
        result = await run_command(command, variables, text, suite.timeout)
    cause = _command_error(result, suite.timeout) or receiver.loss
    run = _read(receiver.fragments, span_id, suite.evaluator, cut=cause is not None)
    if run is not None:
        run.task_id = task.id
    elif receiver.fragments:
        cause = cause or "sent spans, but none of an agent, a model or a tool"
    else:
        cause = cause or "sent no spans; does it export to OTEL_EXPORTER_OTLP_ENDPOINT, and flush before it exits?"
    if cause is None:
        return run, None
    patterns = suite.evaluator.policy.for_service(run.service if run else None).redact.patterns
    lines = Redactor(secrets.token_hex(), patterns).text(result.output).rstrip().splitlines()[-_SHOWN_LINES:]
    return run, TrialError(task.id, f"the command {cause}", "\n".join(line[:_SHOWN_WIDTH] for line in lines))


def _command_error(result: CommandResult, timeout: float) -> str | None:
    if result.status is None:
        return f"timed out after {timeout:g}s"
    return f"exited with status {result.status}" if result.status else None


def _read(fragments: list[Fragment], parent_id: bytes, evaluator: Evaluator, *, cut: bool) -> Trajectory | None:
    """One command is one run. Its traces are joined, as they would be had the agent followed TRACEPARENT."""
    with Traces(fragments) as traces:
        traces.join([bytes.fromhex(run.trace_id) for run in traces.read(evaluator) if run])
        run = next(filter(None, traces.read(evaluator, cut=cut, caller=parent_id)), None)
    if run and cut:
        # What ended it may be a missing key or our own signal, which says nothing of the agent.
        run.failed = False
    return run
