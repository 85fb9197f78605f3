from typing import Literal

import msgspec
from cramjam import DecompressionError, zstd

from otel_trajeval.model import Trajectory, Verdict

Stratum = Literal["uniform", "flagged"]

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Job(msgspec.Struct, kw_only=True):
    """A run to judge. Stored: later releases must read format 1."""

    format: Literal[1] = 1
    stratum: Stratum
    run: Trajectory
    verdict: Verdict
    shortened: bool = False


encode_job = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Job).decode


def decode_job(payload: bytes) -> Job:
    """JSON, which may be in a Zstandard frame. Raises `ValueError`."""
    try:
        return _decode(bytes(zstd.decompress(payload)) if payload.startswith(_ZSTD_MAGIC) else payload)
    except (msgspec.DecodeError, DecompressionError, RecursionError) as error:
        raise ValueError(str(error)) from None
