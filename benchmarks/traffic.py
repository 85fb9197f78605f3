"""The recorded runs, repeated with fresh ids and packed as a Collector's batches are."""

import random
from pathlib import Path

from otel_trajeval.offline.files import read_file

RECORDINGS = Path(__file__).parent.parent / "tests" / "recordings" / "traces"


def recorded_runs():
    """Each run as the requests that its exporter sent, each with its span count, and the trace ids in them."""
    runs = []
    for path in sorted(RECORDINGS.glob("*/*.otlp.jsonl.gz")):
        exports = list(read_file(path))
        trace_ids = {fragment.trace_id for export in exports for fragment in export.batch.fragments}
        sized = [(export.payload, sum(len(f.ids) for f in export.batch.fragments)) for export in exports]
        runs.append((sized, trace_ids))
    return runs


def requests(rounds, spans_per_request=512, seed=1):
    """Returns the requests, and how many runs and spans they hold."""
    generator, runs = random.Random(seed), recorded_runs()
    packed, pending, pending_spans, spans = [], [], 0, 0
    for exports, trace_ids in runs * rounds:
        fresh = {old: generator.randbytes(16) for old in sorted(trace_ids)}
        for payload, count in exports:
            for old, new in fresh.items():
                payload = payload.replace(old, new)
            pending.append(payload)
            pending_spans += count
            spans += count
            if pending_spans >= spans_per_request:
                packed.append(b"".join(pending))
                pending, pending_spans = [], 0
    return [*packed, b"".join(pending)], len(runs) * rounds, spans
