"""Observations from Langfuse: a trace from its API or its download button, a page of them, or exported rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from otel_trajeval.dialects.usage import usage_in
from otel_trajeval.dialects.vocabularies import KINDS
from otel_trajeval.dialects.vocabularies.genai import GENAI
from otel_trajeval.dialects.vocabularies.langfuse import LANGFUSE
from otel_trajeval.documents import Document
from otel_trajeval.model.content import as_text
from otel_trajeval.otlp import Undecodable
from otel_trajeval.otlp.span import REMOTE_PARENT
from otel_trajeval.recorded.formats.export import Export, as_page, from_otlp_json
from otel_trajeval.recorded.formats.spans import convert, flattened, group, nanoseconds, pairs

NAME = "Langfuse"


class _Record(Struct, kw_only=True):
    """What a trace and an observation both have."""

    id: str
    name: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    session_id: str | None = None
    release: str | None = None


class _Observation(_Record):
    trace_id: str
    type: str
    start_time: str
    end_time: str | None = None
    parent_observation_id: str | None = None
    is_root_observation: bool | None = None
    level: str | None = None
    status_message: str | None = None
    model: str | None = None
    provided_model_name: str | None = None
    usage_details: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None  # before `usage_details`


def recognises(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    first = data["data"][0] if isinstance(data.get("data"), list) and data["data"] else data
    return _is_observation(first) or _is_trace(first) or _is_trace(data.get("trace"))


def _is_observation(data: Any) -> bool:
    keys = data.keys() if isinstance(data, dict) else set()
    return keys >= {"id", "type", "traceId", "startTime"} or keys >= {"id", "type", "trace_id", "start_time"}


def _is_trace(data: Any) -> bool:
    listed = data.get("observations") if isinstance(data, dict) else None
    return isinstance(listed, list) and (data.keys() >= {"id", "timestamp"} or any(map(_is_observation, listed)))


def read(document: Document) -> Iterator[Export]:
    data = document.data
    entries = data["data"] if isinstance(data.get("data"), list) else [data]
    observations = [observation for entry in entries for observation in _observations(entry)]
    export = from_otlp_json(document, {"resourceSpans": [_group(observation) for observation in observations]})
    if isinstance(page := data.get("meta"), dict):
        last = page.get("totalPages", page.get("total_pages"))
        export = as_page(export, is_last=not page.get("cursor") and last in (None, page.get("page")))
    yield export


def _observations(entry: Any) -> list[_Observation]:
    if not isinstance(entry, dict) or not entry.keys() & {"trace", "observations"}:
        return [convert(_snake_case(entry), _Observation, "Langfuse observation")]
    trace = entry["trace"] if isinstance(entry.get("trace"), dict) else entry
    # A download lists them twice, and only the outer list has their content.
    listed = convert(entry.get("observations") or trace.get("observations"), list[Any], "Langfuse trace")
    if any(isinstance(item, str) for item in listed):
        raise Undecodable("this list of Langfuse traces has only the ids of their observations; fetch each trace")
    observations = [convert(_snake_case(item), _Observation, "Langfuse observation") for item in listed]
    if "id" in trace and observations:
        _add_trace(convert(_snake_case(trace), _Record, "Langfuse trace"), observations)
    return observations


def _snake_case(record: Any) -> Any:
    """The API writes camel case, and the Python client and the export to blob storage write snake case."""
    if not isinstance(record, dict):
        return record
    return {re.sub("(?=[A-Z])", "_", str(key)).lower(): value for key, value in record.items()}


def _add_trace(trace: _Record, observations: list[_Observation]) -> None:
    """A trace's own input and output belong to its root. In older SDKs, the trace itself is the root."""
    tops = [each for each in observations if not each.parent_observation_id]
    if len(tops) > 1 or (tops and tops[0].type in ("GENERATION", "TOOL")):
        times = sorted((time for top in tops for time in (top.start_time, top.end_time) if time), key=nanoseconds)
        root = _Observation(tops[0].trace_id, "SPAN", times[0], times[-1], id=f"root {trace.id}", name=trace.name)
        for top in tops:
            top.parent_observation_id = root.id
        observations.append(root)
        tops = [root]
    for top in tops:
        top.input, top.output = top.input or _decoded(trace.input), top.output or _decoded(trace.output)
    for each in observations:
        each.session_id, each.release = each.session_id or trace.session_id, each.release or trace.release


def _decoded(value: Any) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(value) if isinstance(value, str) else value
    return value


def _group(observation: _Observation) -> dict[str, Any]:
    # Of a span that came from other instrumentation, Langfuse keeps the attributes, less their content, as metadata.
    sent: dict[str, dict[str, Any]] = {"attributes": {}, "resourceAttributes": {}, "scope": {}}
    own: dict[str, Any] = {}
    metadata = _decoded(observation.metadata)
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        part, _, name = str(key).partition(".")
        if part in sent:
            sent[part].update(flattened(value if name else _decoded(value), name))
        else:
            own[f"langfuse.observation.metadata.{key}"] = as_text(value)
    start = nanoseconds(observation.start_time)
    parent = observation.parent_observation_id
    span = {
        "traceId": _id(observation.trace_id, 32),
        "spanId": _id(observation.id, 16),
        "parentSpanId": parent and _id(parent, 16),
        "flags": REMOTE_PARENT if parent and observation.is_root_observation else 0,
        "name": observation.name,
        "startTimeUnixNano": start,
        "endTimeUnixNano": nanoseconds(observation.end_time) if observation.end_time else start,
        "attributes": pairs(own | _attributes(observation, sent["attributes"])),
        "status": {"code": 2, "message": observation.status_message} if observation.level == "ERROR" else None,
    }
    resource = {"service.version": observation.release} | sent["resourceAttributes"]
    return group(span, resource, str(sent["scope"].get("name", "")))


def _id(text: str, digits: int) -> str:
    """Older SDKs let an id be any text."""
    bare = text.replace("-", "")
    return bare if re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", bare) else xxh3_128_hexdigest(text.encode())[:digits]


def _attributes(observation: _Observation, sent: dict[str, Any]) -> dict[str, Any]:
    """Puts back what Langfuse took out: under the keys of the span's own vocabulary, or else of Langfuse's SDK."""
    kinds = next((kinds for kinds in KINDS if kinds.key in sent and not kinds.when), None)
    role = kinds and kinds.roles.get(str(sent[kinds.key]))
    added: dict[str, Any] = {"session.id": observation.session_id or None}
    keys = kinds.vocabulary if kinds else GENAI
    if kinds is None and (observation.type != "SPAN" or not sent):
        keys = LANGFUSE
        added["langfuse.observation.type"] = observation.type.lower()
        added["langfuse.observation.status_message"] = observation.status_message
    is_tool = role == "tool" or observation.type == "TOOL" or "gen_ai.tool.name" in sent
    places = (keys.arguments, keys.result) if is_tool else (keys.input, keys.output)
    for place, value in zip(places, (observation.input, observation.output), strict=True):
        added[place[0].partition("#")[0]] = None if value in (None, "") else as_text(value)
    if observation.type == "GENERATION":
        usage = usage_in(observation.usage_details or observation.usage or {})
        added["gen_ai.request.model"] = observation.model or observation.provided_model_name or None
        names = (GENAI.input_tokens, GENAI.output_tokens, GENAI.cached_tokens, GENAI.cache_write_tokens)
        for name, count in zip(names, (usage.input, usage.output, usage.cached, usage.cache_write), strict=True):
            added[name[0]] = count or None  # Langfuse writes zero for what it was not told
    return added | sent
