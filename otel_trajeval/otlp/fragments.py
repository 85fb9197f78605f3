"""Splits an export request by trace, leaving every span's bytes as they came."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field
from xxhash import xxh3_64_digest

from otel_trajeval.otlp import views
from otel_trajeval.otlp.span import KIND_SERVER, NO_SPAN, REMOTE_PARENT, REMOTENESS_KNOWN, log_event_name

Signal = Literal["traces", "logs"]

OWN_SCOPE = "otel_trajeval"
# Judge calls carry trace ids that start so, which marks the spans of any gateway that they pass through.
OWN_TRACE_PREFIX = b"trajev"
_NO_TRACE = bytes(16)


class Fragment(Struct, gc=False):
    """One request's share of one trace. Fragments concatenate into a valid fragment."""

    trace_id: bytes
    signal: Signal
    data: bytes
    ids: list[bytes]  # span ids, or digests of log records
    local_parents: set[bytes]  # parents that must arrive before the tree can be whole


class Batch(Struct):
    signal: Signal
    fragments: list[Fragment] = []
    dropped: Counter[str] = field(default_factory=Counter)  # records, by reason

    @property
    def rejected(self) -> int:
        return self.dropped["invalid_id"]


def split(signal: Signal, request: bytes) -> Batch:
    """Raises `Undecodable`."""
    return _split_spans(request) if signal == "traces" else _split_logs(request)


def _scopes(view: Any, request: bytes) -> Iterator[tuple[Any, Any, Any]]:
    raw, parsed = views.parse(views.Raw, request), views.parse(view, request)
    # Slices, because iterating a repeated field ends in an exception, which is slow.
    for raw_resource, resource in zip(raw.resources[:], parsed.resources[:], strict=True):
        for raw_scope, scope in zip(raw_resource.scopes[:], resource.scopes[:], strict=True):
            yield raw_resource, raw_scope, scope


def _invalid(trace_id: bytes, span_id: bytes) -> bool:
    return len(trace_id) != 16 or len(span_id) != 8 or trace_id == _NO_TRACE or span_id == NO_SPAN


def _split_spans(request: bytes) -> Batch:
    batch = Batch("traces")
    fragments: dict[bytes, Fragment] = {}
    pieces: dict[bytes, list[bytes]] = {}
    for raw_resource, raw_scope, scope in _scopes(views.Heads, request):
        by_trace: dict[bytes, list[bytes]] = {}
        for raw, span in zip(raw_scope.records[:], scope.records[:], strict=True):
            trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_id
            fragment = fragments.get(trace_id)
            if fragment is None or len(span_id) != 8 or span_id == NO_SPAN:
                if _invalid(trace_id, span_id):
                    batch.dropped["invalid_id"] += 1
                    continue
                if trace_id.startswith(OWN_TRACE_PREFIX):
                    batch.dropped["own_telemetry"] += 1
                    continue
                fragment = fragments[trace_id] = Fragment(trace_id, "traces", b"", [], set())
            fragment.ids.append(span_id)
            by_trace.setdefault(trace_id, []).append(raw)
            if parent_id and parent_id != NO_SPAN:
                remoteness = span.flags & REMOTE_PARENT
                if remoteness == REMOTENESS_KNOWN or (remoteness != REMOTE_PARENT and span.kind != KIND_SERVER):
                    fragment.local_parents.add(parent_id)
        for trace_id, records in by_trace.items():
            pieces.setdefault(trace_id, []).append(_frame(raw_resource, raw_scope, records))
    for trace_id, fragment in fragments.items():
        fragment.data = b"".join(pieces[trace_id])
    batch.fragments = list(fragments.values())
    return batch


def _frame(resource: Any, scope: Any, records: list[bytes]) -> bytes:
    request = views.Raw()
    framed = request.resources.add(resource=resource.resource or None, schema_url=resource.schema_url or None)
    framed.scopes.add(scope=scope.scope or None, schema_url=scope.schema_url or None, records=records)
    return request.SerializeToString()  # type: ignore[no-any-return]


def _split_logs(request: bytes) -> Batch:
    batch = Batch("logs")
    by_trace: dict[bytes, list[bytes]] = {}
    for _, raw_scope, scope in _scopes(views.Logs, request):
        own = scope.scope.name == OWN_SCOPE.encode()
        for raw, record in zip(raw_scope.records, scope.records, strict=True):
            name = log_event_name(record)
            if own or record.trace_id.startswith(OWN_TRACE_PREFIX):
                batch.dropped["own_telemetry"] += 1
            elif not name.startswith("gen_ai.") or name == "gen_ai.evaluation.result":
                batch.dropped["not_genai"] += 1
            elif _invalid(record.trace_id, record.span_id):
                batch.dropped["invalid_id"] += 1
            else:
                by_trace.setdefault(record.trace_id, []).append(raw)
    for trace_id, records in by_trace.items():
        data = views.Raw(logs=records).SerializeToString()
        batch.fragments.append(Fragment(trace_id, "logs", data, [xxh3_64_digest(raw) for raw in records], set()))
    return batch


def restore(trace_id: bytes, data: bytes) -> Fragment:
    """The fragment whose `data` this is."""
    if records := views.parse(views.Raw, data).logs:
        return Fragment(trace_id, "logs", data, [xxh3_64_digest(raw) for raw in records], set())
    return _split_spans(data).fragments[0]


def spans_only(fragments: bytes) -> bytes:
    """A trace export request that holds each span of these fragments once."""
    request = views.parse(views.Raw, fragments)
    request.ClearField("logs")
    seen: set[bytes] = set()
    for resource in request.resources:
        for scope in resource.scopes:
            fresh = [raw for raw in dict.fromkeys(scope.records) if raw not in seen]
            seen.update(fresh)
            scope.records[:] = fresh
    return request.SerializeToString()  # type: ignore[no-any-return]
