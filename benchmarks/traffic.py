"""The recorded runs, repeated with fresh ids and packed as a Collector's batches are."""

import gzip
import itertools
import random
import re
from functools import cache

from otel_trajeval.recorded.files import read_file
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
