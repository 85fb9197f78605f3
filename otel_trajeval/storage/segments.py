"""The format of the journal's files, and how to read a damaged one.

A segment is `MAGIC`, then records: length, checksum, trace id, and the fragment as an LZ4 block. The checksum's high
half covers only the trace id, so a record with a damaged block still says whose it was. In format 1, both halves cover
both. A later format must change the checksum too, since a segment is known to be newer by having no valid record.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cramjam import DecompressionError, lz4
from xxhash import xxh3_64_intdigest

MAGIC = b"trajeval journal 2\n"
HEADER = struct.Struct("<IQ16s")
_MAGIC_1 = b"trajeval journal 1\n"
_VERSION = re.compile(rb"trajeval journal (\d+)\n")
_LOW_HALF = (1 << 32) - 1
_MAX_RATIO, _MAX_FRAGMENT = 255, 1 << 28  # LZ4's, and more than any request
_MAYBE_LENGTH = re.compile(rb"(?!\0{4})(?=...[\0-\x0f])", re.S)
_MAYBE_ID = re.compile(rb"\x10(?!\0{16})(?=(.{16}))", re.S)  # protobuf puts its length before it
_SPAN_OR_LINK = re.compile(rb"[\x0a\x4a]\x10(.{16})", re.S)  # also the field of a log record


class Record(NamedTuple):
    offset: int  # of its block
    trace_id: bytes
    block: bytes


class Damage(NamedTuple):
    offset: int
    size: int
    trace_id: bytes | None = None  # None when the bytes may have been anyone's
    is_loss: bool = True


def encode(trace_id: bytes, fragment: bytes) -> tuple[bytes, bytes]:
    """A record's header and its block."""
    block = bytes(lz4.compress_block(fragment))
    checksum = xxh3_64_intdigest(trace_id) ^ xxh3_64_intdigest(block) & _LOW_HALF
    return HEADER.pack(len(block), checksum, trace_id), block


def decompress(block: bytes) -> bytes:
    return bytes(lz4.decompress_block(block))


def is_valid(checksum: int, trace_id: bytes, block: bytes) -> bool:
    # In a run of zeros, the two hashes would cancel out.
    return trace_id != block and _fits(checksum, trace_id, xxh3_64_intdigest(block))


def ids_in(block: bytes) -> set[bytes]:
    """Whatever looks like a trace id in a damaged block. LZ4 leaves the first mention of a random id as it is."""
    ids = set(_MAYBE_ID.findall(block))
    with suppress(DecompressionError):
        if _is_sized(block, len(block)):
            ids.update(_SPAN_OR_LINK.findall(decompress(block)))
    return ids


def is_newer(data: bytes) -> bool:
    version = _VERSION.match(data)
    return bool(version and int(version[1]) > 2 and _next_record(data, 0) == len(data))


def scan(data: bytes, acknowledged: int | None) -> Iterator[Record | Damage]:
    """Its valid records and its damage, in order. An unfinished write is neither.

    `acknowledged` is how many bytes senders were told are kept. Without it, only their shape tells the two apart.
    """
    offset, size = len(MAGIC), len(data)
    missing = max((acknowledged or 0) - size, 0)
    if not (MAGIC.startswith(data[:offset]) or _MAGIC_1.startswith(data[:offset])) and acknowledged != 0:
        yield Damage(0, offset, is_loss=False)
    while offset < size:
        if record := _record_at(data, offset):
            yield record
            offset = record.offset + len(record.block)
            continue
        end = _next_record(data, offset)
        while offset < end:
            is_promised = acknowledged is None or offset < acknowledged
            # An unfinished write may follow the damage, and is no part of it.
            stop = min(end, acknowledged) if acknowledged and is_promised else end
            length, checksum, trace_id = HEADER.unpack(data[offset : offset + HEADER.size].ljust(HEADER.size, b"\0"))
            start = offset + HEADER.size
            if is_valid(checksum, trace_id, data[start:stop]):
                yield Damage(offset, 4, trace_id, is_loss=False)  # of the length
                yield Record(start, trace_id, data[start:stop])
            elif not is_promised or (acknowledged is None and stop == size < start + length):
                pass
            else:
                owner = _owner(checksum, trace_id, data[start : min(start + length, stop)]) if start <= stop else None
                if owner and start + length <= stop:
                    stop = start + length
                elif owner and start + length - stop == missing:
                    missing = 0
                else:
                    owner = None
                yield Damage(offset, stop - offset, owner)
            offset = stop
    if missing:
        yield Damage(size, missing)


def _fits(checksum: int, trace_id: bytes, block_hash: int) -> bool:
    return checksum ^ xxh3_64_intdigest(trace_id) in (block_hash & _LOW_HALF, block_hash)


def _vouches_for(checksum: int, trace_id: bytes) -> bool:
    return checksum ^ xxh3_64_intdigest(trace_id) <= _LOW_HALF


def _record_at(data: bytes, offset: int) -> Record | None:
    start = offset + HEADER.size
    if start > len(data):
        return None
    length, checksum, trace_id = HEADER.unpack_from(data, offset)
    block = data[start : start + length]
    return Record(start, trace_id, block) if len(block) == length and is_valid(checksum, trace_id, block) else None


def _next_record(data: bytes, offset: int) -> int:
    """Where the first valid one from here begins, or the end. Cheap tests spare most places the checksum."""
    is_current = data.startswith(MAGIC)
    for match in _MAYBE_LENGTH.finditer(data, offset, max(len(data) - HEADER.size, 0)):
        start = match.start() + HEADER.size
        length, checksum, trace_id = HEADER.unpack_from(data, match.start())
        is_likely = _vouches_for(checksum, trace_id) or (not is_current and _is_sized(data[start : start + 4], length))
        if is_likely and start + length <= len(data) and _record_at(data, match.start()):
            return match.start()
    return len(data)


def _is_sized(block: bytes, length: int) -> bool:
    """Whether a block of this length could hold as much as its first four bytes say."""
    return length // 2 - 16 <= int.from_bytes(block[:4], "little") <= min(length * _MAX_RATIO, _MAX_FRAGMENT)


def _owner(checksum: int, trace_id: bytes, block: bytes) -> bytes | None:
    """The header's word is not enough. The checksum or the spans themselves must bear it out."""
    if _vouches_for(checksum, trace_id):
        return trace_id
    ids, block_hash = ids_in(block), xxh3_64_intdigest(block)
    proven = (each for each in ids if _fits(checksum, each, block_hash))
    return next(proven, trace_id if trace_id in ids else None)
