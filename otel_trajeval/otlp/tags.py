"""The fields of OTLP's messages that trajeval reads, as they are tagged on the wire."""

from typing import Final

from otel_trajeval.otlp.wire import FIXED32, FIXED64, SIZED, VARINT

# A fragment is a trace export request, with the log records of its spans in a field that OTLP does not use.
RESOURCE_SPANS: Final = 1 << 3 | SIZED
FRAGMENT_LOG: Final = 1000 << 3 | SIZED

RESOURCE: Final = 1 << 3 | SIZED
RESOURCE_ATTRIBUTE: Final = 1 << 3 | SIZED
SCOPE_SPANS: Final = 2 << 3 | SIZED
SCOPE: Final = 1 << 3 | SIZED
SCOPE_NAME: Final = 1 << 3 | SIZED
SPAN: Final = 2 << 3 | SIZED

TRACE_ID: Final = 1 << 3 | SIZED
SPAN_ID: Final = 2 << 3 | SIZED
PARENT_ID: Final = 4 << 3 | SIZED
NAME: Final = 5 << 3 | SIZED
KIND: Final = 6 << 3 | VARINT
START: Final = 7 << 3 | FIXED64
END: Final = 8 << 3 | FIXED64
ATTRIBUTE: Final = 9 << 3 | SIZED
DROPPED_ATTRIBUTES: Final = 10 << 3 | VARINT
EVENT: Final = 11 << 3 | SIZED
DROPPED_EVENTS: Final = 12 << 3 | VARINT
LINK: Final = 13 << 3 | SIZED  # its ids are tagged as a span's are
STATUS: Final = 15 << 3 | SIZED
FLAGS: Final = 16 << 3 | FIXED32

EVENT_NAME: Final = 2 << 3 | SIZED
EVENT_ATTRIBUTE: Final = 3 << 3 | SIZED
STATUS_MESSAGE: Final = 2 << 3 | SIZED
STATUS_CODE: Final = 3 << 3 | VARINT

LOG_TIME: Final = 1 << 3 | FIXED64
LOG_BODY: Final = 5 << 3 | SIZED
LOG_ATTRIBUTE: Final = 6 << 3 | SIZED
LOG_TRACE_ID: Final = 9 << 3 | SIZED
LOG_SPAN_ID: Final = 10 << 3 | SIZED
LOG_OBSERVED: Final = 11 << 3 | FIXED64
LOG_NAME: Final = 12 << 3 | SIZED

TEXT: Final = 1 << 3 | SIZED
BOOLEAN: Final = 2 << 3 | VARINT
INTEGER: Final = 3 << 3 | VARINT
DOUBLE: Final = 4 << 3 | FIXED64
ARRAY: Final = 5 << 3 | SIZED
TABLE: Final = 6 << 3 | SIZED
BLOB: Final = 7 << 3 | SIZED
ITEM: Final = 1 << 3 | SIZED  # of an array or a table
