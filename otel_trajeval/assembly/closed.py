from msgspec import Struct, msgpack
from msgspec.structs import replace

Ref = tuple[int, int]  # a fragment's position and length in the journal


class Basis(Struct, array_like=True, gc=False):
    """The latest reading that showed a reported finding. Stored, as `ClosedRun` is."""

    fragments: int  # how many of the run's it had
    steps: int  # how many the finding named
    versions: str  # of the policy and the goldens


class ClosedRun(Struct, gc=False):
    """What is remembered of a trace for `late_window`. Stored: add fields only at the end, with defaults."""

    refs: list[Ref] = []
    ids: bytes = b""
    counted: bool = False  # False while the trace held no run
    forwarded: bool = False
    unsafe: bool = False
    cut: bool = False
    reported: list[str] = []  # the identities of its findings, but for those that are withdrawn
    size: int = 0
    bases: dict[str, Basis] = {}  # by identity; a finding without one is never withdrawn
    withdrawn: list[str] = []  # an identity for each withdrawal
    blamed: list[str] = []  # the findings that it gave later turns, each as a trace id and an identity
    parts: list[bytes] = []  # the ids of the traces that were joined to it
    run_id: bytes = b""  # alone in the record of a part or of an open request, which only points to its run's
    is_tied: bool = False  # it may have a caller or parts
    is_own_run: bool = False  # its link is known to lead to no caller
    checked_until: int | None = None  # the journal's end when it was read; later fragments are still to be checked
    early: list[str] = []  # what was reported while it was open, each as a check, a level and a span id
    exempted: dict[str, int] = {}  # how many hidden findings were counted, by check and level

    def with_early_findings_of(self, part: "ClosedRun") -> "ClosedRun":
        reported = list(dict.fromkeys(self.reported + part.reported))
        return replace(self, reported=reported, early=self.early + part.early, unsafe=self.unsafe or part.unsafe)


encode_record, decode_record = msgpack.Encoder().encode, msgpack.Decoder(ClosedRun).decode
