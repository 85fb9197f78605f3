"""OTLP's messages as JSON spells them, for msgspec to decode in one pass. Any field may be null.

An unknown field is an error here, since it may be a known one in another spelling. `otlp_json` then sorts them out.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, lt=2**32)] | None
Choice = Annotated[int, Meta(ge=-(2**31), lt=2**31)] | str | None


class _Message(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    double_value: float | None = None
    bytes_value: bytes | None = None
    array_value: "Array | None" = None
    kvlist_value: "Table | None" = None


class Pair(_Message):
    key: str | None = None
    value: Value | None = None


class Array(_Message):
    values: list[Value] | None = None


class Table(_Message):
    values: list[Pair] | None = None


class Attributed(_Message):
    attributes: list[Pair] | None = None
    dropped_attributes_count: Count = None


class Scope(Attributed):
    name: str | None = None
    version: str | None = None


class Event(Attributed):
    time_unix_nano: int | None = None
    name: str | None = None


class _Linked(Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    flags: Count = None


class Link(_Linked):
    trace_state: str | None = None


class Status(_Message):
    message: str | None = None
    code: Choice = None


class Span(Link):
    parent_span_id: str | None = None
    name: str | None = None
    kind: Choice = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    events: list[Event] | None = None
    dropped_events_count: Count = None
    links: list[Link] | None = None
    dropped_links_count: Count = None
    status: Status | None = None


class Log(_Linked):
    time_unix_nano: int | None = None
    observed_time_unix_nano: int | None = None
    event_name: str | None = None
    body: Value | None = None
    # Unread, but in nearly every record.
    severity_number: Any = None
    severity_text: Any = None


class Scoped(_Message):
    scope: Scope | None = None
    schema_url: str | None = None


class ScopeSpans(Scoped):
    spans: list[Span] | None = None


class ScopeLogs(Scoped):
    log_records: list[Log] | None = None


class Resourced(_Message):
    resource: Attributed | None = None
    schema_url: str | None = None


class ResourceSpans(Resourced):
    scope_spans: list[ScopeSpans] | None = None


class ResourceLogs(Resourced):
    scope_logs: list[ScopeLogs] | None = None


class Traces(_Message):
    resource_spans: list[ResourceSpans] | None = None


class Logs(_Message):
    resource_logs: list[ResourceLogs] | None = None
