"""Runs the agent's command once: its environment, its timeout and its last output."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping
from urllib.parse import quote

from msgspec import Struct

from otel_trajeval.gate import reaper
from otel_trajeval.gate.receiver import HOST
from otel_trajeval.gate.result import TaskRuns

MAX_INPUT_VARIABLE = 120_000  # bytes; Linux starts no program with a variable over 128 KiB
_KEPT_OUTPUT = 1 << 16


class CommandResult(Struct):
    status: int | None  # None: it was stopped at the timeout
    output: str


def fits_in_variable(text: str) -> bool:
    return "\0" not in text and len(text.encode()) <= MAX_INPUT_VARIABLE


def environment(task: TaskRuns, text: str, trial: int, endpoint: str, traceparent: str) -> dict[str, str]:
    """Exporter settings that the gate itself inherited would send the spans, or their credentials, elsewhere."""
    replaced: tuple[str, ...] = ("OTEL_EXPORTER_OTLP_", "TRAJEVAL_TASK_", "TRAJEVAL_FAULT", "TRACESTATE")
    replaced += ("TRAJEVAL_CONVERSATION_ID", "TRAJEVAL_TURN", "TRAJEVAL_HISTORY_FILE")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(replaced)}

    def extended(name: str, addition: str, fallback: str = "") -> str:
        return ",".join(filter(None, (variables.get(name) or variables.get(fallback), addition)))

    return variables | {
        "TRAJEVAL_TASK_ID": task.id,
        "TRAJEVAL_TRIAL": str(trial),
        **({"TRAJEVAL_TASK_INPUT": text} if fits_in_variable(text) else {}),
        **({"TRAJEVAL_FAULT": task.fault} if task.fault else {}),
        "TRACEPARENT": traceparent,
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_PROTOCOL": os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf",
        "OTEL_RESOURCE_ATTRIBUTES": extended("OTEL_RESOURCE_ATTRIBUTES", f"trajeval.task.id={quote(task.id, safe='')}"),
        "OTEL_SDK_DISABLED": "false",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "none",
        # So that a command that hangs has sent, and printed, what it did before.
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "PYTHONUNBUFFERED": "1",
        "NO_PROXY": extended("NO_PROXY", HOST, "no_proxy"),
        "no_proxy": extended("no_proxy", HOST, "NO_PROXY"),
    }


async def run_command(command: str, variables: Mapping[str, str], text: str, timeout: float) -> CommandResult:
    """`text` is its standard input. When this returns, or is cancelled, nothing that it started is left."""
    lifeline, held = os.pipe()
    with os.fdopen(held, "wb") as holder:
        with os.fdopen(lifeline, "rb"), tempfile.TemporaryFile() as given:
            given.write(text.encode())
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", reaper.__file__, str(lifeline), command),
                stdin=given,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                env=variables,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        output = bytearray()
        assert process.stdout is not None
        reading = asyncio.create_task(_keep_last(process.stdout, output))
        waiting = asyncio.create_task(process.wait())
        try:
            in_time, _ = await asyncio.wait([waiting], timeout=timeout)
        finally:
            holder.close()
            await asyncio.wait([waiting, reading], timeout=10)
    # Whole lines only: redaction cannot recognise half of a secret.
    kept = output.partition(b"\n")[2] if len(output) == _KEPT_OUTPUT else output
    return CommandResult(process.returncode if in_time else None, kept.decode(errors="replace"))


async def _keep_last(stream: asyncio.StreamReader, output: bytearray) -> None:
    while data := await stream.read(_KEPT_OUTPUT):
        output += data
        del output[:-_KEPT_OUTPUT]
