"""Each target spends a fuzzer's bytes on changes to a real input, and reads the result as the product does."""

import contextlib
import gzip
import json
import tempfile
from functools import cache
from io import BytesIO
from pathlib import Path

import msgspec

from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.otlp import Undecodable, otlp_json, restore, split
from otel_trajeval.recorded.formats import jaeger
from otel_trajeval.recorded.runs import check_runs
from otel_trajeval.storage.journal import Journal, JournalSettings
from tests.recorded.formats import test_langfuse, test_phoenix
from tests.support.policies import evaluator_for
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES
from tests.support.spans import agent, log_record, logs_request, request, tool
from tests.support.transcripts import CHATS

_WORDS = """role user assistant tool system type content parts text tool_call tool_calls tool_result function name id
arguments args kwargs input output messages error resume decisions lc agent llm invoke_agent execute_tool chat exception
trajeval.approval.decision trajeval.approval.time trajeval.state trajeval.authorisation granted deny final_answer"""
ODD = [None, True, 0, -1, 2**63, 2**70, 1e308, "", " ", "{", "{'a': 1}", "[REDACTED]", "\ud800", [], {}, [[]], [None]]
ODD += [*_WORDS.split(), "0" * 16, "2026-13-01", "nan"]
JAEGER = {
    "traceID": "ab",
    "processes": {"p1": {"serviceName": "desk", "tags": [{"key": "service.version", "type": "string", "value": "1"}]}},
    "spans": [
        {
            "traceID": "ab",
            "spanID": "2",
            "operationName": "look",
            "references": [{"refType": "CHILD_OF", "traceID": "ab", "spanID": "1"}],
            "startTime": 1,
            "duration": 2,
            "processID": "p1",
            "tags": [
                {"key": key, "type": "string", "value": value}
                for key, value in (("gen_ai.tool.name", "look"), ("span.kind", "server"), ("error", True), ("n", 1))
            ],
            "logs": [{"timestamp": 1, "fields": [{"key": "event", "type": "string", "value": "exception"}]}],
        }
    ],
}


class Choices:
    def __init__(self, data):
        self._stream, self._size = BytesIO(data), len(data)

    def __bool__(self):
        return self._stream.tell() < self._size

    def among(self, options):
        return options[int.from_bytes(self._stream.read(1 + (len(options) > 256))) % len(options)]


def changed(value, choices):
    """One change somewhere inside it, and inside the JSON that its texts hold."""
    if isinstance(value, dict | list) and value and choices.among(range(12)):
        value = value.copy()
        place = choices.among(list(value) if isinstance(value, dict) else range(len(value)))
        act = choices.among(range(12))
        if act > 2:
            value[place] = changed(value[place], choices)
        elif act == 0:
            del value[place]
        elif isinstance(value, list):
            value.insert(choices.among(range(len(value))), value[place])
        else:
            value[choices.among(_WORDS.split())] = value[place]
        return value
    if isinstance(value, str) and value[:1] in ("{", "[") and choices.among(range(8)):
        with contextlib.suppress(ValueError):
            return json.dumps(changed(json.loads(value), choices))
    return value[: len(value) // 2] if isinstance(value, str) and not choices.among(range(4)) else choices.among(ODD)


@cache
def _recorded(path):
    requests = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    return json.dumps({"resourceSpans": [group for each in requests for group in each.get("resourceSpans", ())]})


@cache
def _evaluator():
    tools = {"issue_refund": {"effect": "write", "requires": ["get_order"], "approval": {}}, "s*": {"effect": "egress"}}
    evaluator = evaluator_for(DESK_POLICY | {"tools": tools, "budgets": {"tokens": 2000}})
    evaluator.hash_key = "fixed"
    return evaluator


def _evaluated(document):
    text = json.dumps(document).encode()
    at_once = otlp_json.usual_traces(text)
    payload = otlp_json.to_protobuf("traces", otlp_json.parse_json(text))
    assert at_once in (None, payload)
    return _results(split("traces", payload))


def _results(batch):
    """What a worker would be sent for each run."""
    evaluator, results = _evaluator(), []
    for fragment in batch.fragments:
        assert restore(fragment.trace_id, fragment.data).ids == fragment.ids
        if run := evaluator.read(fragment.trace_id, [fragment.data]).run:
            verdict = evaluator.evaluate(run)
            assert [finding for finding in verdict.findings if finding.about == "raised"] == []
            results.append(
                (msgspec.json.decode(msgspec.json.encode(evaluator.redacted(run)), type=Trajectory), verdict)
            )
    return results


def fuzz_dialects(data):
    """The request stays valid, and what its spans say changes."""
    choices = Choices(data)
    document = json.loads(_recorded(choices.among(TRACES + CONVERSATIONS)))
    spans = [span for group in document["resourceSpans"] for scope in group["scopeSpans"] for span in scope["spans"]]
    while choices:
        span, other, act = choices.among(spans), choices.among(spans), choices.among(range(16))
        pairs = choices.among([span] * 3 + span.get("events", [])).setdefault("attributes", [])
        if act == 0:
            span["parentSpanId"] = other["spanId"]
        elif act == 1:
            key = choices.among(["name", "startTimeUnixNano", "endTimeUnixNano", "status", "events", "flags"])
            span[key] = other.get(key) or {"events": [], "status": {"code": 2}}.get(key)
        elif act == 2:
            pairs.extend(other.get("attributes", [])[choices.among(range(8)) :: 8])
        elif act == 3:
            pairs.append({"key": choices.among(_WORDS.split()), "value": {"stringValue": str(choices.among(ODD))}})
        elif pairs and act < 6:
            pairs.remove(choices.among(pairs))
        elif pairs:
            pair = choices.among([pair for pair in pairs if len(str(pair)) > 120] * 4 + pairs)
            value = changed(pair["value"].get("stringValue"), choices)
            pair["value"] = {"intValue": -1} if value == -1 else {"stringValue": str(value)}
    return _evaluated(document)


def _spoilt(document, data):
    choices = Choices(data)
    while choices:
        document = changed(document, choices)
    return document


def fuzz_otlp_json(data):
    document = json.loads(_recorded(TRACES[-1 - sum(data[:1]) % 20]))
    with contextlib.suppress(Undecodable, msgspec.DecodeError):
        return _evaluated(_spoilt(document, data[1:]))


def fuzz_jaeger(data):
    with contextlib.suppress(Undecodable, msgspec.DecodeError):
        return _evaluated(jaeger.to_otlp_json(otlp_json.parse_json(json.dumps(_spoilt(JAEGER, data)).encode())))


@cache
def _samples():
    cases = sorted((Path(__file__).parents[1] / "recorded" / "cases").glob("*.json"))
    first = [json.JSONDecoder().raw_decode(path.read_text())[0] for path in cases]
    return [*first, *CHATS.values(), *test_langfuse.SHAPES.values(), *test_phoenix.SHAPES.values()]


def fuzz_files(data):
    """A file of any format is read, or is refused with a reason."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        path = Path(folder, "run.json")
        path.write_text(json.dumps(_spoilt(Choices(data).among(_samples()), data[1:])))
        for run, verdict in check_runs([path], _evaluator()):
            assert [finding for finding in verdict.findings if finding.about == "raised"] == []
            msgspec.json.encode(run)


def _damaged(sound, choices):
    damaged = bytearray(sound)
    while choices and damaged:
        place, new = choices.among(range(len(damaged))), bytes([choices.among(range(256))])
        damaged[place : place + choices.among([0, 1, 1, 1, 8, 999])] = new * choices.among([0, 1, 1, 4])
    return bytes(damaged)


@cache
def _on_the_wire():
    """Small, so that most changes hit the framing."""
    extra = {"n": -1, "x": 0.5, "deep": {"list": [True, "a"]}}
    spans = agent(1, None, "desk"), tool(2, 1, "look", {"a": 1}, extra=extra, events=[("exception", extra)], error="no")
    logs = logs_request(log_record(2, "gen_ai.choice", extra, extra))
    return [("traces", request(*spans, tool(1, None, "other", trace=2))), ("logs", logs)]


def fuzz_protobuf(data):
    """What is accepted can be read."""
    choices = Choices(data[: 1 + 5 * (1 + sum(data[:1]) % 3)])
    signal, sound = choices.among(_on_the_wire())
    try:
        batch = split(signal, _damaged(sound, choices))
    except Undecodable:
        return None
    return _results(batch)


def fuzz_journal(data):
    """Damage may lose records, but never gives back one that was not written."""
    choices, written = Choices(data), [(bytes([number] * 16), b"span %d " % number * 9) for number in range(1, 6)]
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        with contextlib.closing(Journal(Path(folder, "journal"), JournalSettings(fsync=False), 0, 0)) as journal:
            journal.append(written, 0)
        [path] = Path(folder, "journal").iterdir()
        path.write_bytes(_damaged(path.read_bytes(), choices))
        with contextlib.closing(Journal(Path(folder, "journal"), JournalSettings(), 0, 0)) as journal:
            assert {(trace_id, fragment) for trace_id, _, fragment in journal.replay(lambda *_: True)} <= {*written}


TARGETS = {name.removeprefix("fuzz_"): target for name, target in [*globals().items()] if name.startswith("fuzz_")}
