from typing import Literal

import msgspec

from otel_trajeval.model import Trajectory, Verdict

Stratum = Literal["uniform", "flagged"]


class Job(msgspec.Struct, kw_only=True):
    """A run to judge. Stored: later releases must read format 1."""

    format: Literal[1] = 1
    stratum: Stratum
    run: Trajectory
    verdict: Verdict


encode_job = msgspec.json.Encoder().encode
decode_job = msgspec.json.Decoder(Job).decode
