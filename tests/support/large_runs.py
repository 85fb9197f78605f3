"""Runs at the limits of size, each the worst case of some use of memory. `python -m` measures one."""

import json
import sys
import time
from functools import cache
from pathlib import Path

from otel_trajeval.queues.job import Job, encode_job
from tests.support.long_runs import POLICY
from tests.support.policies import evaluator_for
from tests.support.spans import agent, answers, as_json, asks, model, request, says, span, tool

MB = 1_000_000
EMOJI = "\N{GRINNING FACE}"


def prose(size, number=0):
    line = f"Row {number} of the report is in order, and the team has what it needs for the rest of the week. "
    return line * (size // len(line))


def _results(count, size, mark=EMOJI):
    return (tool(n, 1, "look", {"page": n % 3}, mark + prose(size, n)) for n in range(2, count + 2))


def _chat(calls, result):
    """Each model call is shown the whole conversation."""
    shown = [says("user", "Go on")]
    for n in range(2, 2 * calls + 2, 2):
        wanted = asks((f"c{n}", "look", {"page": n}))
        yield model(n, 1, shown, wanted)
        yield tool(n + 1, 1, "look", {"page": n}, result(n), call_id=f"c{n}")
        shown += [wanted, answers(f"c{n}", result(n))]
    yield model(2 * calls + 2, 1, shown, says("assistant", "That is all."))


@cache
def _rows(size):
    rows = [{"id": n, "name": f"item {n}", "state": "open"} for n in range(size // 50)]
    return json.dumps({"mood": EMOJI, "rows": rows}, ensure_ascii=False)


def _wide(n):
    return model(n, 1, extra={f"llm.input_messages.{place}.message.role": "user" for place in range(5000)})


def _retrieval(n):
    text = " ".join(f"w{n}x{word}" for word in range(20_000))
    return span(n, 1, "find", {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": text})


# Those that must be read whole.
WHOLE = {
    "one result of 5 MB, replayed 20 times": lambda: _chat(20, lambda n: _rows(5 * MB) if n == 2 else n),
    "a chat of 300 calls and 250 MB": lambda: _chat(300, lambda n: prose(5000, n)),
    "4 results of 5 MB with an emoji": lambda: _results(4, 5 * MB),
    "one result of 20 MB with an emoji": lambda: _results(1, 20 * MB),
    "19,000 results of 1 kB": lambda: _results(19_000, 1000, ""),
    "200 retrievals of 200 kB": lambda: map(_retrieval, range(2, 202)),
}
CUT = {
    "40 results of 5 MB with an emoji": lambda: _results(40, 5 * MB),
    "4 results of 64 MB with an emoji": lambda: _results(4, 64 * MB),
    "19,000 results of 13 kB with an emoji": lambda: _results(19_000, 13_000),
    "250 MB of small objects as arguments": lambda: (
        tool(n, 1, "pay", '{"rows":[' + '{"a":1},' * 125_000 + "1]}") for n in range(2, 252)
    ),
    "a million attributes": lambda: map(_wide, range(2, 202)),
    "250 MB of error messages": lambda: (
        tool(n, 1, "look", error=EMOJI + prose(5 * MB), result=None) for n in range(2, 52)
    ),
}


def fragments(spans):
    said = {"gen_ai.input.messages": as_json([says("user", "Go on")])}
    said["gen_ai.output.messages"] = as_json([says("assistant", "Done: ORD-000004 costs 12.50.")])
    yield request(agent(1, None, "desk", said, at=(1, 10**6)))
    yield from map(request, spans)
    yield request(tool(10**5, 1, "send", {"to": "ORD-000009"}))


def _stored(path):
    with path.open("rb") as file:
        while size := int.from_bytes(file.read(4)):
            yield file.read(size)


def store(shape, path):
    """Making a run takes more memory than reading it, so another process reads it."""
    with path.open("wb") as file:
        for fragment in fragments((WHOLE | CUT)[shape]()):
            file.write(len(fragment).to_bytes(4) + fragment)


def _peak_mib():
    """Not `ru_maxrss`, which a process inherits from its parent."""
    with Path("/proc/self/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) >> 10


def measure(path):
    """Reads, checks, redacts and encodes the stored run, as the service does with one that it sends to a judge."""
    evaluator = evaluator_for(POLICY | {"budgets": {}})
    idle, began = _peak_mib(), time.process_time()
    reading = evaluator.read(bytes(16), _stored(path))
    verdict = evaluator.evaluate(reading.run)
    encode_job(Job(stratum="uniform", run=evaluator.redacted(reading.run), verdict=verdict))
    seconds = round(time.process_time() - began, 1)
    return {"mib": _peak_mib() - idle, "cpu_seconds": seconds, "status": verdict.status, "gaps": reading.run.gaps}


if __name__ == "__main__":
    json.dump(measure(Path(sys.argv[1])), sys.stdout)
