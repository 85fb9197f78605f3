import hashlib
from typing import Annotated

from msgspec import Meta, Struct


class SamplingSettings(Struct, frozen=True):
    percentage: Annotated[float, Meta(ge=0, le=100)] = 2
    salt: str = "trajeval"
    flagged: bool = False  # also judge every failed run, as a stratum of its own

    def selects(self, trace_id: bytes) -> bool:
        """Blind to the outcome, and the same on every replica.

        Head samplers choose by the id's own bits, so only a hash of it is independent of them.
        """
        digest = hashlib.sha256(self.salt.encode() + trace_id).digest()
        return int.from_bytes(digest[:6]) < self.percentage / 100 * 2**48
