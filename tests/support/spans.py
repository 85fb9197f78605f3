"""Small OTLP traces, written as a test's author thinks of them."""

import json

from otel_trajeval.dialects import read_run
from otel_trajeval.otlp import decode_spans, otlp_json, split

EPOCH = 1_790_000_000 * 10**9
LOCAL, REMOTE = 0x101, 0x301
SERVER = 2


def trace_hex(number):
    return f"{number:032x}"


def any_value(value):
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"stringValue": value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def as_json(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def span(number, parent, name, attributes=None, *, at=None, trace=1, error=None, scope="test", events=(), **fields):
    """It runs for half a second from second `number`, unless `at` gives its start and end."""
    start, end = at or (number, number + 0.5)
    return {
        "traceId": trace_hex(trace),
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "flags": LOCAL,
        "startTimeUnixNano": str(EPOCH + int(start * 1e9)),
        "endTimeUnixNano": str(EPOCH + int(end * 1e9)),
        "attributes": key_values(attributes or {}),
        "events": [{"name": event, "attributes": key_values(values)} for event, values in events],
        "status": {} if error is None else {"code": 2, "message": error},
        "_scope": scope,
        **fields,
    }


def agent(number, parent, name, extra=None, **options):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **(extra or {})}
    return span(number, parent, "invoke_agent", attributes, **{"at": (number, 100), **options})


def tool(number, parent, name, args=None, result="ok", extra=None, *, call_id=None, **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": as_json(args),
        "gen_ai.tool.call.result": as_json(result),
        **(extra or {}),
    }
    return span(number, parent, "execute_tool", attributes, **options)


def model(number, parent, shown=None, reply=None, extra=None, *, tokens=(7, 3), **options):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.input.messages": as_json(shown),
        "gen_ai.output.messages": as_json(reply and [reply]),
        "gen_ai.usage.input_tokens": tokens and tokens[0],
        "gen_ai.usage.output_tokens": tokens and tokens[1],
        **(extra or {}),
    }
    return span(number, parent, "chat", attributes, **options)


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(*calls):
    parts = [{"type": "tool_call", "id": call_id, "name": name, "arguments": args} for call_id, name, args in calls]
    return {"role": "assistant", "parts": parts}


def answers(call_id, result):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}


def document(*spans, service="desk"):
    scopes = {}
    for one in spans:
        scopes.setdefault(one["_scope"], []).append({key: value for key, value in one.items() if key != "_scope"})
    groups = [{"scope": {"name": scope}, "spans": found} for scope, found in scopes.items()]
    return {
        "resourceSpans": [{"resource": {"attributes": key_values({"service.name": service})}, "scopeSpans": groups}]
    }


def request(*spans, **options):
    return otlp_json.to_protobuf("traces", document(*spans, **options))


def log_record(span_number, name, body=None, attributes=None, *, trace=1, time=0):
    record = {"traceId": trace_hex(trace), "spanId": f"{span_number:016x}", "eventName": name, "timeUnixNano": time}
    return {**record, "body": None if body is None else any_value(body), "attributes": key_values(attributes or {})}


def logs_request(*records, scope="test"):
    group = {"scope": {"name": scope}, "logRecords": list(records)}
    return otlp_json.to_protobuf("logs", {"resourceLogs": [{"scopeLogs": [group]}]})


def read(*spans, logs=(), **options):
    fragments = split("traces", request(*spans)).fragments + split("logs", logs_request(*logs)).fragments
    return read_run(fragments[0].trace_id, decode_spans(b"".join(one.data for one in fragments)), **options).run


def calls(run, *fields):
    fields = fields or ("actor", "name", "args")
    return [tuple(getattr(step, field) for field in fields) for step in run.steps if step.kind == "tool_call"]


def handoffs(run):
    return [(step.actor, step.name) for step in run.steps if step.kind == "handoff"]
