"""The recorded runs, repeated with fresh ids and packed as a Collector's batches are."""

import gzip
import itertools
import random
import re
from functools import cache

from otel_trajeval.recorded.files import read_file
from tests.support import spans
from tests.support.recordings import TRACES

SPANS_A_REQUEST = 512


@cache
def recorded_runs():
    """Each run as the requests that its exporter sent, each with its span count, and the trace ids in them."""
    runs = []
    for path in TRACES:
        exports = list(read_file(path))
        trace_ids = {fragment.trace_id for export in exports for fragment in export.batch.fragments}
        sized = [(export.payload, sum(len(f.ids) for f in export.batch.fragments)) for export in exports]
        runs.append((sized, trace_ids))
    return runs


def requests(rounds, seed=1):
    """Returns the requests, and how many runs and spans they hold."""
    runs = recorded_runs() * rounds
    return [*packed(runs, seed)], len(runs), sum(count for exports, _ in runs for _, count in exports)


def packed(runs, seed=1):
    generator, pending, pending_spans = random.Random(seed), [], 0
    for exports, trace_ids in runs:
        fresh = {old: generator.randbytes(16) for old in sorted(trace_ids)}
        for payload, count in exports:
            for old, new in fresh.items():
                payload = payload.replace(old, new)
            pending.append(payload)
            pending_spans += count
            if pending_spans >= SPANS_A_REQUEST:
                yield b"".join(pending)
                pending, pending_spans = [], 0
    yield b"".join(pending)


def coding_requests(runs, calls=40):
    """As `requests`, for long runs that all differ. Each model call is shown the whole conversation so far."""
    payloads = [spans.request(*_coding_run(trace, calls)) for trace in range(1, runs + 1)]
    return payloads, runs, runs * (2 * calls + 2)


def _coding_run(trace, calls):
    generator, shown = random.Random(trace), [spans.says("user", f"Fix the failing test in module_{trace}.")]
    for number in range(2, 2 * calls + 2, 2):
        path = f"src/module_{trace}/part_{generator.randrange(1000)}.py"
        args = {"command": generator.choice(["cat {}", "grep -n def {}", "pytest -q {}", "git diff {}"]).format(path)}
        lines = (f"    value_{generator.randrange(10**4)} = compute({line}, retries=3)" for line in range(30))
        call_id, result = f"call_{generator.getrandbits(64):x}", "\n".join([path, *lines])
        wanted = spans.asks((call_id, "bash", args))
        yield spans.model(number, 1, shown, wanted, trace=trace)
        yield spans.tool(number + 1, 1, "bash", args, result, call_id=call_id, trace=trace)
        shown = [*shown, wanted, spans.answers(call_id, result)]
    yield spans.model(2 * calls + 2, 1, shown, spans.says("assistant", "The test passes."), trace=trace)
    yield spans.agent(1, None, "coder", trace=trace)


def json_lines(recordings, seed=1):
    """Without end: each recording in turn, as the Collector's file exporter writes it."""
    generator, texts = random.Random(seed), [gzip.decompress(path.read_bytes()) for path in recordings]
    for text, trace_ids in itertools.cycle((t, sorted({*re.findall(rb'"traceId": ?"(\w+)"', t)})) for t in texts):
        for old in trace_ids:
            text = text.replace(old, generator.randbytes(16).hex().encode())
        yield text


def write(path, texts, runs=1):
    with path.open("wb") as file:
        file.writelines(itertools.islice(texts, runs))
    return path
