"""Divides an export request of any signal between its records. Each piece repeats their resource and scope."""

from otel_trajeval.otlp.encoding import sized
from otel_trajeval.otlp.wire import SIZED, Fields, Undecodable

# The fields that lead from a request to its spans or log records: resource, scope, record.
_TO_RECORDS = ((1,), (2,), (2,))
# A metric holds one of five kinds of data, and that holds the points.
_TO_POINTS = (*_TO_RECORDS, (5, 7, 9, 10, 11), (1,))
_LARGE = 64 << 10


def pieces(signal: str, request: bytes, max_size: int) -> list[bytes]:
    """In order. A piece is larger than `max_size` only when `halves` cannot divide it."""
    if len(request) <= max_size or not (parts := halves(signal, request)):
        return [request]
    return [piece for part in parts for piece in pieces(signal, part, max_size)]


def halves(signal: str, request: bytes) -> list[bytes]:
    """Empty for one record, and for a request that is nearly all one large resource or scope."""
    try:
        parts = _halves(request, _TO_POINTS if signal == "metrics" else _TO_RECORDS)
    except Undecodable:
        return []
    repeated = sum(map(len, parts)) - len(request)
    # Dividing that would copy megabytes for each record, and make no piece much smaller.
    return [] if repeated > max(_LARGE, 0.9 * len(request)) else parts


def _halves(message: bytes, path: tuple[tuple[int, ...], ...]) -> list[bytes]:
    if not path:
        return []
    shared: list[bytes] = []
    children: list[tuple[int, bytes]] = []
    fields, start = Fields(message, 0, len(message)), 0
    while tag := fields.advance():
        if tag & 7 == SIZED and tag >> 3 in path[0]:
            children.append((tag >> 3, fields.content()))
        else:
            shared.append(message[start : fields.end])
        start = fields.end
    if len(children) > 1:
        groups = [children[: len(children) // 2], children[len(children) // 2 :]]
    else:
        groups = [[(field, half)] for field, child in children for half in _halves(child, path[1:])]
    return [b"".join([*shared, *(sized(field, child) for field, child in group)]) for group in groups]
