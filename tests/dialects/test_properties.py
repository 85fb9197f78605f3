"""How spans travel must not matter, and no attribute may break the reader."""

import random

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.recorded.files import read_file
from otel_trajeval.recorded.runs import check_runs
from tests.support import views
from tests.support.policies import evaluator_for
from tests.support.recordings import DESK_POLICY, EMITTED, TRACES
from tests.support.service import Rig

JUNK = [b"", b"null", b"[]", b"{}", b"[[1]]", b'{"role":1}', b'[{"role":"tool","parts":[{"type":[]}]}]', b"\xff", b"-1"]


def one_span_requests(path):
    return [
        views.Raw(resources=[{"resource": group.resource, "scopes": [{"scope": scope.scope, "records": [record]}]}])
        for export in read_file(path)
        for group in views.Raw.FromString(export.payload).resources
        for scope in group.scopes
        for record in scope.records
    ]


@pytest.fixture(scope="module")
def expected():
    return {verdict.trace_id: verdict for _, verdict in check_runs(TRACES, evaluator_for(DESK_POLICY))}


def jumbled(seed):
    chance = random.Random(seed)
    spans = [request.SerializeToString() for path in TRACES for request in one_span_requests(path)]
    spans += chance.choices(spans, k=len(spans) // 2)
    chance.shuffle(spans)
    while spans:
        size = chance.randint(1, 80)
        yield b"".join(spans[:size])
        del spans[:size]


@pytest.mark.parametrize("seed", range(3))
def test_order_batching_and_repetition_change_no_verdict_from_files(seed, expected, tmp_path):
    for number, request in enumerate(jumbled(seed)):
        (tmp_path / f"{number}.pb").write_bytes(request)
    assert {verdict.trace_id: verdict for _, verdict in check_runs([tmp_path], evaluator_for(DESK_POLICY))} == expected


@pytest.mark.parametrize("seed", range(3, 6))
def test_nor_in_the_service(seed, expected, tmp_path):
    rig = Rig(tmp_path, journal={"fsync": False})
    for request in jumbled(seed):
        rig.send(request)
        rig.wait(0.1)
    rig.wait(601)
    events = [(int(trace, 16), f.check, f.level) for trace, verdict in expected.items() for f in verdict.findings]
    events += [(int(trace, 16), "trajectory.checks", verdict.status) for trace, verdict in expected.items()]
    assert sorted(rig.events()) == sorted(events)
    rig.assert_every_span_is_accounted_for()


@pytest.mark.parametrize("seed", range(3))
def test_junk_in_attributes_breaks_neither_the_reader_nor_a_check(seed):
    chance, evaluator, runs = random.Random(seed), evaluator_for(DESK_POLICY), 0
    for path in TRACES + EMITTED[seed::3]:
        request = ExportTraceServiceRequest.FromString(b"".join(export.payload for export in read_file(path)))
        for span in (span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans):
            for pair in chance.sample(list(span.attributes), len(span.attributes) // 4):
                text = pair.value.string_value.encode()  # bytes are read as text is, and may be bad UTF-8
                pair.value.bytes_value = chance.choice([*JUNK, text[: len(text) // 2]])
        if run := evaluator.read(bytes(16), [request.SerializeToString()]).run:
            runs += 1
            assert [finding for finding in evaluator.evaluate(run).findings if finding.about == "raised"] == []
    assert runs > 70
