"""Splits an export request by trace, leaving every span's bytes as they came."""

from collections import Counter
from typing import Final, Literal

from mypy_extensions import i64
from xxhash import xxh3_64_digest, xxh3_128_digest

from otel_trajeval.otlp import tags
from otel_trajeval.otlp.encoding import sized
from otel_trajeval.otlp.span import (
    KIND_CONSUMER,
    KIND_SERVER,
    NO_SPAN,
    REMOTE_PARENT,
    REMOTENESS_KNOWN,
    LogRecord,
    Source,
    links_of,
    scope_name,
)
from otel_trajeval.otlp.wire import Fields, Undecodable, pair_at

Signal = Literal["traces", "logs"]
# By scope, the log records outside the GenAI conventions that hold content which no span does.
_CONTENT_EVENTS: Final = {"com.anthropic.claude_code.events": ("tool_result", "assistant_response")}

OWN_SCOPE: Final = "otel_trajeval"
# Judge calls carry trace ids that start so, which marks the spans of any gateway that they pass through.
OWN_TRACE_PREFIX: Final = b"trajev"
_NO_TRACE: Final = bytes(16)
# Each trace costs bookkeeping, and a copy of its resource and scopes, so a small request could take any memory.
_MAX_TRACES: Final = 100_000
_MAX_REPEATED: Final = 256 << 20
_MAX_NAME: Final = 256
_MAX_LINKS: Final = 2  # enough to know a batch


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
        self.verdict_prefix = b""
        self.links: tuple[bytes, ...] = ()  # to other traces, from the roots and consumers that have only one


class Batch:
    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.fragments: list[Fragment] = []
        self.dropped: Counter[str] = Counter()  # records, by reason
        self._repeated = 0

    @property
    def rejected(self) -> int:
        return self.dropped.get("invalid_id", 0)

    def allow_copies(self, heading: bytes, traces: int) -> None:
        self._repeated += len(heading) * traces
        if self._repeated > _MAX_REPEATED:
            raise Undecodable(
                f"its resources and scopes exceed {_MAX_REPEATED >> 20} MiB when each trace gets a copy; "
                "send smaller batches"
            )


def split(signal: Signal, request: bytes) -> Batch:
    """Raises `Undecodable`."""
    return _split_spans(request) if signal == "traces" else _split_logs(request)


def verdict_span_prefix(trace_id: bytes) -> bytes:
    """How the id of a verdict's span begins. Unlike a scope's name, an id survives every backend's export."""
    return xxh3_64_digest(trace_id)[:7]


def _allow_another(traces: int) -> None:
    if traces >= _MAX_TRACES:
        raise Undecodable(f"it holds more than {_MAX_TRACES:,} traces; send smaller batches")


def _invalid(trace_id: bytes, span_id: bytes) -> bool:
    return len(trace_id) != 16 or len(span_id) != 8 or trace_id == _NO_TRACE or span_id == NO_SPAN


def _split_spans(request: bytes) -> Batch:
    batch = Batch("traces")
    fragments: dict[bytes, Fragment] = {}
    pieces: dict[bytes, list[bytes]] = {}
    # A trace's exports often follow each other, and are then copied as one stretch.
    fields = Fields(request, 0, len(request))
    trace_id, start, end = b"", fields.start, fields.start
    while True:
        position = fields.end
        tag = fields.advance()
        owners = _admit_resource(fields.inside(), fragments, batch) if tag == tags.RESOURCE_SPANS else []
        owner = _only_one(owners)
        if owner != trace_id:
            if trace_id:
                pieces.setdefault(trace_id, []).append(request[start:end])
            trace_id, start = owner, position
        end = fields.end
        if owners and not owner:
            for own_id, part in _by_trace(fields.content(), owners, batch):
                pieces.setdefault(own_id, []).append(part)
        if not tag:
            break
    for trace_id, fragment in fragments.items():
        fragment.data = b"".join(pieces[trace_id])
    batch.fragments = list(fragments.values())
    return batch


def _only_one(owners: list[bytes]) -> bytes:
    for owner in owners:
        if owner is not owners[0]:
            return b""
    return owners[0] if owners else b""


def _admit_resource(fields: Fields, fragments: dict[bytes, Fragment], batch: Batch) -> list[bytes]:
    """Returns its spans' trace ids. It goes as deep as `decode_spans` will, so that what is accepted can be read."""
    owners = []
    while tag := fields.advance():
        if tag == tags.RESOURCE:
            _ensure_framed(fields.inside(), tags.RESOURCE_ATTRIBUTE)
        elif tag == tags.SCOPE_SPANS:
            scoped = fields.inside()
            while tag := scoped.advance():
                if tag == tags.SPAN:
                    owners.append(_admit(scoped.inside(), fragments, batch))
                elif tag == tags.SCOPE:
                    _ensure_framed(scoped.inside())
    return owners


def _ensure_framed(fields: Fields, attribute: i64 = 0) -> None:
    while tag := fields.advance():
        if tag == attribute:
            _ensure_pair(fields)


def _ensure_pair(field: Fields) -> None:
    data = field.data
    places = pair_at(data, field.start, field.end)  # compiled, each `_` of an unpacking would be an allocation
    start, end = places[2], places[3]
    is_short_text = 2 <= end - start < 130 and data[start] == tags.TEXT and data[start + 1] == end - start - 2
    if not is_short_text:
        _ensure_framed(Fields(data, start, end))


def _admit(span: Fields, fragments: dict[bytes, Fragment], batch: Batch) -> bytes:
    """Notes it in its trace's fragment, and returns that one's trace id: empty when the span is dropped."""
    trace_id = span_id = parent_id = b""
    kind = remoteness = 0
    has_links, first = False, span.start
    while tag := span.advance():
        if tag == tags.ATTRIBUTE:
            _ensure_pair(span)
        elif tag == tags.TRACE_ID:
            trace_id = span.content()
        elif tag == tags.SPAN_ID:
            span_id = span.content()
        elif tag == tags.PARENT_ID:
            parent_id = span.content()
        elif tag == tags.KIND:
            kind = span.varint()
        elif tag == tags.FLAGS:
            remoteness = span.fixed() & REMOTE_PARENT
        elif tag == tags.EVENT:
            _ensure_framed(span.inside(), tags.EVENT_ATTRIBUTE)
        elif tag == tags.STATUS:
            _ensure_framed(span.inside())
        elif tag == tags.LINK:
            has_links = True
            _ensure_framed(span.inside())

    fragment = fragments.get(trace_id)
    verdict_prefix = verdict_span_prefix(trace_id) if fragment is None else fragment.verdict_prefix
    is_verdict = span_id.startswith(verdict_prefix)
    if fragment is None or len(span_id) != 8 or span_id == NO_SPAN or is_verdict:
        if _invalid(trace_id, span_id) or trace_id.startswith(OWN_TRACE_PREFIX) or is_verdict:
            batch.dropped["invalid_id" if _invalid(trace_id, span_id) else "own_telemetry"] += 1
            return b""
        _allow_another(len(fragments))
        fragment = fragments[trace_id] = Fragment(trace_id, "traces", b"", [], set())
        fragment.verdict_prefix = verdict_prefix
    fragment.ids.append(span_id)
    is_local = remoteness == REMOTENESS_KNOWN or (remoteness != REMOTE_PARENT and kind != KIND_SERVER)
    if is_local and parent_id and parent_id != NO_SPAN:
        fragment.local_parents.add(parent_id)
    if has_links and len(fragment.links) < _MAX_LINKS and (kind == KIND_CONSUMER or parent_id in (b"", NO_SPAN)):
        links = [link for link in links_of(Fields(span.data, first, span.end)) if link[:16] != trace_id]
        if len(links) == 1 and links[0] not in fragment.links:
            fragment.links = (*fragment.links, links[0])
    return fragment.trace_id


def _parted(message: bytes, wanted: i64) -> tuple[list[bytes], bytes]:
    """The contents of the fields with one tag, and the message without them."""
    fields = Fields(message, 0, len(message))
    found, others, position = [], [], fields.end
    while tag := fields.advance():
        if tag == wanted:
            found.append(fields.content())
        else:
            others.append(message[position : fields.end])
        position = fields.end
    return found, b"".join(others)


def _joined(others: bytes, tag: i64, contents: list[bytes]) -> bytes:
    """Undoes `_parted`."""
    return b"".join([others, *[sized(tag >> 3, content) for content in contents]])


def _by_trace(resource: bytes, owners: list[bytes], batch: Batch) -> list[tuple[bytes, bytes]]:
    """One resource's spans, as one request for each trace. `owners` has their trace ids."""
    scopes, around = _parted(resource, tags.SCOPE_SPANS)
    parts: dict[bytes, list[bytes]] = {}
    trace_ids = iter(owners)
    for scope in scopes:
        spans, heading = _parted(scope, tags.SPAN)
        records: dict[bytes, list[bytes]] = {}
        for span in spans:
            records.setdefault(next(trace_ids), []).append(span)
        records.pop(b"", None)
        batch.allow_copies(heading, len(records))
        for trace_id, own in records.items():
            parts.setdefault(trace_id, []).append(_joined(heading, tags.SPAN, own))
    batch.allow_copies(around, len(parts))
    return [(trace_id, _as_request(around, own)) for trace_id, own in parts.items()]


def _as_request(resource: bytes, scopes: list[bytes]) -> bytes:
    return sized(tags.RESOURCE_SPANS >> 3, _joined(resource, tags.SCOPE_SPANS, scopes))


def _split_logs(request: bytes) -> Batch:
    """Logs are framed as spans are."""
    batch = Batch("logs")
    by_trace: dict[bytes, list[bytes]] = {}
    resources = _parted(request, tags.RESOURCE_SPANS)[0]
    for scope in [scope for resource in resources for scope in _parted(resource, tags.SCOPE_SPANS)[0]]:
        records, heading = _parted(scope, tags.SPAN)
        names = [scope_name(Fields(one, 0, len(one))) for one in _parted(heading, tags.SCOPE)[0]]
        own = OWN_SCOPE in names
        with_content = [event for name in names for event in _CONTENT_EVENTS.get(name, ())]
        for raw in records:
            record = LogRecord(raw, 0, len(raw))
            if own or record.trace_id.startswith(OWN_TRACE_PREFIX):
                batch.dropped["own_telemetry"] += 1
            elif record.name not in with_content and (
                not record.name.startswith("gen_ai.") or record.name == "gen_ai.evaluation.result"
            ):
                batch.dropped["not_genai"] += 1
            elif _invalid(record.trace_id, record.span_id):
                batch.dropped["invalid_id"] += 1
            elif record.trace_id in by_trace:
                by_trace[record.trace_id].append(raw)
            else:
                _allow_another(len(by_trace))
                by_trace[record.trace_id] = [raw]
    batch.fragments = [_of_logs(trace_id, records) for trace_id, records in by_trace.items()]
    return batch


def _of_logs(trace_id: bytes, records: list[bytes]) -> Fragment:
    data = _joined(b"", tags.FRAGMENT_LOG, records)
    return Fragment(trace_id, "logs", data, [xxh3_64_digest(raw) for raw in records], set())


def service_of(fragment: bytes) -> str | None:
    """The `service.name` of its first resource."""
    fields = Fields(fragment, 0, len(fragment))
    if fields.advance() == tags.RESOURCE_SPANS:
        fields = fields.inside()
        while tag := fields.advance():
            if tag == tags.RESOURCE:
                source = Source(fragment)
                source.fields = fields.inside()
                return (source.read().text("service.name") or "")[:_MAX_NAME] or None
    return None


def restore(trace_id: bytes, data: bytes) -> Fragment:
    """The fragment whose `data` this is."""
    records = _parted(data, tags.FRAGMENT_LOG)[0]
    return _of_logs(trace_id, records) if records else _split_spans(data).fragments[0]


def spans_only(fragments: bytes, seen: set[bytes]) -> bytes:
    """A trace export request with the spans whose digests are not in `seen`, to which it adds them."""
    requests = []
    for resource in _parted(fragments, tags.RESOURCE_SPANS)[0]:
        scopes, around = _parted(resource, tags.SCOPE_SPANS)
        for place, scope in enumerate(scopes):
            spans, heading = _parted(scope, tags.SPAN)
            by_digest = {xxh3_128_digest(span): span for span in spans}
            fresh = [span for digest, span in by_digest.items() if digest not in seen]
            seen.update(by_digest)
            scopes[place] = _joined(heading, tags.SPAN, fresh)
        requests.append(_as_request(around, scopes))
    return b"".join(requests)
