from msgspec import Struct, msgpack

Ref = tuple[int, int]  # a fragment's position and length in the journal


class ClosedRun(Struct, gc=False):
    """What is remembered of a trace for `late_window`. Stored: add fields only at the end, with defaults."""

    refs: list[Ref] = []
    ids: bytes = b""
    counted: bool = False  # False while the trace held no run
    forwarded: bool = False
    unsafe: bool = False
    cut: bool = False
    reported: list[str] = []  # the identities of its findings
    size: int = 0


encode_record, decode_record = msgpack.Encoder().encode, msgpack.Decoder(ClosedRun).decode
