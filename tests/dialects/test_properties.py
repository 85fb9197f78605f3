"""How spans travel must not matter, and no attribute may break the reader."""

import random
from functools import cache

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.recorded.files import read_file
from otel_trajeval.recorded.runs import check_runs
from tests.support import views
from tests.support.policies import evaluator_for
from tests.support.recordings import DESK_POLICY, EMITTED, TRACES, with_logs
from tests.support.service import Rig

EVERY_EMITTER = tuple(each for path in EMITTED for each in with_logs(path))
IN_SEVERAL_TRACES = ("autogen-swarm", "openai-sdk-otel-no-parent", "pydantic-ai-celery-links")
JUNK = [b"", b"null", b"[]", b"{}", b"[[1]]", b'{"role":1}', b'[{"role":"tool","parts":[{"type":[]}]}]', b"\xff", b"-1"]


def one_span_requests(path):
    return [
        (
            export.batch.signal,
            views.Raw(
                resources=[{"resource": group.resource, "scopes": [{"scope": scope.scope, "records": [record]}]}]
            ),
        )
        for export in read_file(path)
        for group in views.Raw.FromString(export.payload).resources
        for scope in group.scopes
        for record in scope.records
    ]


@cache
def verdicts_of(paths):
    return {verdict.trace_id: verdict for _, verdict in check_runs(paths, evaluator_for(DESK_POLICY))}


def jumbled(paths, seed):
    """Requests, each with its signal."""
    chance = random.Random(seed)
    records = [(signal, one.SerializeToString()) for path in paths for signal, one in one_span_requests(path)]
    records += chance.choices(records, k=len(records) // 2)
    chance.shuffle(records)
    while records:
        size = chance.randint(1, 80)
        for signal in ("traces", "logs"):
            if request := b"".join(record for kind, record in records[:size] if kind == signal):
                yield signal, request
        del records[:size]


def shuffles(first):
    rest = [(tuple(TRACES), first), (tuple(TRACES), first + 1), (EVERY_EMITTER, first + 1), (EVERY_EMITTER, first + 2)]
    return [(EVERY_EMITTER, first), *(pytest.param(*case, marks=pytest.mark.slow) for case in rest)]


@pytest.mark.parametrize(("paths", "seed"), shuffles(0))
def test_order_batching_and_repetition_change_no_verdict_from_files(paths, seed, tmp_path):
    logs = [path for path in paths if ".logs." in path.name]  # a protobuf file can only hold spans
    for number, (_, request) in enumerate(jumbled([path for path in paths if path not in logs], seed)):
        (tmp_path / f"{number}.pb").write_bytes(request)
    assert verdicts_of((*logs, tmp_path)) == verdicts_of(paths)


@pytest.mark.parametrize(("paths", "seed"), shuffles(3))
def test_nor_in_the_service(paths, seed, tmp_path):
    rig, expected = Rig(tmp_path, journal={"fsync": False}), verdicts_of(paths)
    for signal, request in jumbled(paths, seed):
        rig.send(request, signal)
        rig.wait(0.01)
    rig.wait(601)
    events = [(int(trace, 16), f.check, f.level) for trace, verdict in expected.items() for f in verdict.findings]
    events += [(int(trace, 16), "trajectory.checks", verdict.status) for trace, verdict in expected.items()]
    assert sorted(rig.events()) == sorted(events)
    rig.assert_every_span_is_accounted_for()


@pytest.mark.parametrize("seed", range(3))
def test_whole_traces_of_one_run_may_come_minutes_apart(seed, tmp_path):
    paths = tuple(path for path in EMITTED if path.parent.name in IN_SEVERAL_TRACES)
    traces = {}
    for fragment in (one for path in paths for export in read_file(path) for one in export.batch.fragments):
        traces[fragment.trace_id] = traces.get(fragment.trace_id, b"") + fragment.data
    rig = Rig(tmp_path, journal={"fsync": False})
    for request in random.Random(seed).sample(list(traces.values()), len(traces)):
        rig.send(request)
        rig.wait(400 / len(traces))
    rig.wait(601)
    assert sorted(rig.verdicts()) == sorted((int(trace, 16), one.status) for trace, one in verdicts_of(paths).items())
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
