"""Exports that drop the instrumentation scope still get their framework's quirks."""

import pytest

from otel_trajeval.dialects import read_run
from otel_trajeval.otlp import decode_spans
from otel_trajeval.recorded.files import read_file
from tests.support.recordings import TRACES, label


def path_of(trace_id, spans):
    run = read_run(trace_id, spans).run
    return run and [(step.kind, step.actor, step.name, step.args, step.doubt) for step in run.steps]


@pytest.mark.parametrize("path", TRACES, ids=label)
def test_a_recording_reads_the_same_without_its_scopes(path):
    traces = {}
    for fragment in (fragment for export in read_file(path) for fragment in export.batch.fragments):
        traces[fragment.trace_id] = traces.get(fragment.trace_id, b"") + fragment.data
    for trace_id, data in traces.items():
        bare = decode_spans(data)
        for span in bare:
            span.scope = ""
        assert path_of(trace_id, bare) == path_of(trace_id, decode_spans(data))
