"""Runs every trial of a suite, several at once, and reads each one's spans as a run."""

import asyncio
import secrets
import tempfile
import uuid
from pathlib import Path

import msgspec
from msgspec.structs import replace

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.gate.command import CommandResult, environment, run_command
from otel_trajeval.gate.conversations import as_messages, with_history
from otel_trajeval.gate.decision import TrialError
from otel_trajeval.gate.plan import Script
from otel_trajeval.gate.receiver import TrialReceiver
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.gate.suite import Suite
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import Fragment
from otel_trajeval.recorded.runs import Progress
from otel_trajeval.recorded.traces import Traces
from otel_trajeval.redaction.redactor import Redactor

_SHOWN_LINES, _SHOWN_WIDTH = 12, 300


def run_trials(
    suite: Suite, scripts: list[Script], command: str, progress: Progress | None
) -> tuple[list[list[Trajectory]], list[TrialError]]:
    """The runs of each trial, in the suite's order however the commands finish."""
    wanted = [(script, trial) for script in scripts for trial in range(1, script.trials + 1)]
    slots, done = asyncio.Semaphore(suite.concurrency), 0

    async def one(script: Script, trial: int) -> tuple[list[Trajectory], list[TrialError]]:
        nonlocal done
        async with slots:
            outcome = await _trial(suite, command, script, trial)
        done += 1
        if progress:
            progress("trials", done, len(wanted))
        return outcome

    async def every() -> list[tuple[list[Trajectory], list[TrialError]]]:
        return await asyncio.gather(*(one(*pair) for pair in wanted))

    outcomes = asyncio.run(every())
    return [runs for runs, _ in outcomes], [error for _, errors in outcomes for error in errors]


async def _trial(suite: Suite, command: str, script: Script, trial: int) -> tuple[list[Trajectory], list[TrialError]]:
    # Each trial is a conversation of its own, whatever id the agent gives it.
    conversation = str(uuid.uuid4())
    if not script.is_conversation:
        [(task, text)] = script.turns
        run, error = await _run_once(suite, command, task, text or "", trial, {})
        if run and run.conversation_id:
            run.conversation_id = conversation
        return [run] if run else [], [error] if error else []
    runs: list[Trajectory] = []
    with tempfile.TemporaryDirectory() as folder:
        history = Path(folder, "history.json")
        for number, (task, text) in enumerate(script.turns, 1):
            history.write_bytes(msgspec.json.encode(as_messages(runs)))
            variables = {
                "TRAJEVAL_CONVERSATION_ID": conversation,
                "TRAJEVAL_TURN": str(number),
                "TRAJEVAL_HISTORY_FILE": str(history),
            }
            run, error = await _run_once(suite, command, task, text or "", trial, variables)
            if run:
                runs.append(with_history(replace(run, query=text, conversation_id=conversation, turn=number), runs))
            if error:
                cause = f"it was not run, as turn {number} did not end well"
                return runs, [error, *(TrialError(later.id, cause, "") for later, _ in script.turns[number:])]
    return runs, []


async def _run_once(
    suite: Suite, command: str, task: TaskRuns, text: str, trial: int, of_turn: dict[str, str]
) -> tuple[Trajectory | None, TrialError | None]:
    trace_id, span_id = secrets.token_bytes(16), secrets.token_bytes(8)
    receiver = TrialReceiver()
    async with receiver.listening() as endpoint:
        variables = environment(task, text, trial, endpoint, f"00-{trace_id.hex()}-{span_id.hex()}-01")
        result = await run_command(command, variables | of_turn, text, suite.timeout)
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
