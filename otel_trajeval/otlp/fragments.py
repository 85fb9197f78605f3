"""Splits an export request by trace, leaving every span's bytes as they came."""

from collections import Counter
from typing import Any, Final, Literal

from xxhash import xxh3_64_digest

from otel_trajeval.otlp import views
from otel_trajeval.otlp.span import KIND_SERVER, NO_SPAN, REMOTE_PARENT, REMOTENESS_KNOWN, log_event_name

Signal = Literal["traces", "logs"]

OWN_SCOPE: Final = "otel_trajeval"
# Judge calls carry trace ids that start so, which marks the spans of any gateway that they pass through.
OWN_TRACE_PREFIX: Final = b"trajev"
_NO_TRACE: Final = bytes(16)


class Fragment:
    """One request's share of one trace. Fragments concatenate into a valid fragment."""

    def __init__(
        self, trace_id: bytes, signal: Signal, data: bytes, ids: list[bytes], local_parents: set[bytes]
    ) -> None:
        self.trace_id = trace_id
        self.signal = signal
        self.data = data
        self.ids = ids  # span ids, or digests of log records
        self.local_parents = local_parents  # parents that must arrive before the tree can be whole


class Batch:
    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.fragments: list[Fragment] = []
        self.dropped: Counter[str] = Counter()  # records, by reason

    @property
    def rejected(self) -> int:
        return self.dropped["invalid_id"]


def split(signal: Signal, request: bytes) -> Batch:
    """Raises `Undecodable`."""
    return _split_spans(request) if signal == "traces" else _split_logs(request)


def _invalid(trace_id: bytes, span_id: bytes) -> bool:
    return len(trace_id) != 16 or len(span_id) != 8 or trace_id == _NO_TRACE or span_id == NO_SPAN


def _split_spans(request: bytes) -> Batch:
    batch = Batch("traces")
    fragments: dict[bytes, Fragment] = {}
    pieces: dict[bytes, list[bytes]] = {}
    # Slices, because iterating a repeated field ends in an exception, which is slow.
    for resource in views.parse(views.Outline, request).resources[:]:
        owners = [
            [_admit(span, fragments, batch) for span in scope.records[:]]
            for scope in views.parse(views.ResourceHeads, resource).scopes[:]
        ]
        for trace_id, part in _by_trace(resource, owners):
            pieces.setdefault(trace_id, []).extend((_head_of_resource(len(part)), part))
    for trace_id, fragment in fragments.items():
        fragment.data = b"".join(pieces[trace_id])
    batch.fragments = list(fragments.values())
    return batch


def _admit(span: Any, fragments: dict[bytes, Fragment], batch: Batch) -> bytes:
    """Notes it in its trace's fragment, and returns the trace id: empty when the span is dropped."""
    trace_id: bytes = span.trace_id
    span_id: bytes = span.span_id
    parent_id: bytes = span.parent_id
    fragment = fragments.get(trace_id)
    if fragment is None or len(span_id) != 8 or span_id == NO_SPAN:
        if _invalid(trace_id, span_id) or trace_id.startswith(OWN_TRACE_PREFIX):
            batch.dropped["invalid_id" if _invalid(trace_id, span_id) else "own_telemetry"] += 1
            return b""
        fragment = fragments[trace_id] = Fragment(trace_id, "traces", b"", [], set())
    fragment.ids.append(span_id)
    if parent_id and parent_id != NO_SPAN and parent_id not in fragment.local_parents:
        remoteness = span.flags & REMOTE_PARENT
        if remoteness == REMOTENESS_KNOWN or (remoteness != REMOTE_PARENT and span.kind != KIND_SERVER):
            fragment.local_parents.add(parent_id)
    return trace_id


def _by_trace(resource: bytes, owners: list[list[bytes]]) -> list[tuple[bytes, bytes]]:
    """One resource's spans, as one such message for each trace. `owners` has their trace ids, scope by scope."""
    traces = {trace_id for scope in owners for trace_id in scope}
    if len(traces) == 1:  # as it always is behind routing by trace id
        return [(trace_id, resource) for trace_id in traces if trace_id]
    whole = views.parse(views.RawResource, resource)
    parts: dict[bytes, Any] = {}
    for scope, trace_ids in zip(whole.scopes[:], owners, strict=True):
        records: dict[bytes, list[bytes]] = {}
        for trace_id, record in zip(trace_ids, scope.records[:], strict=True):
            records.setdefault(trace_id, []).append(record)
        records.pop(b"", None)
        for trace_id, own in records.items():
            if trace_id not in parts:
                parts[trace_id] = views.RawResource(
                    resource=whole.resource or None, schema_url=whole.schema_url or None
                )
            parts[trace_id].scopes.add(scope=scope.scope or None, schema_url=scope.schema_url or None, records=own)
    return [(trace_id, part.SerializeToString()) for trace_id, part in parts.items()]


def _head_of_resource(length: int) -> bytes:
    """Its tag and length in a request. Through protobuf, its spans would be copied twice more."""
    head = [0x0A]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length])


def _split_logs(request: bytes) -> Batch:
    batch = Batch("logs")
    by_trace: dict[bytes, list[bytes]] = {}
    raw_scopes, scopes = [
        [scope for resource in views.parse(view, request).resources for scope in resource.scopes]
        for view in (views.Raw, views.Logs)
    ]
    for raw_scope, scope in zip(raw_scopes, scopes, strict=True):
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
