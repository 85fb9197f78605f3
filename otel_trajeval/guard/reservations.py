"""What the guard puts in the ledger for a call that it allows.

Its entries have keys of their own. The service never reads them, or it could take a call for a repeat of itself.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.checks.ledger import Ledger, LedgerUnavailable, Tally, TallyChange, Write
from otel_trajeval.checks.tallies import as_uncertain

_OWN = "guard:"


class Reservation(Struct):
    shares: list[TallyChange] = []  # of limits
    claims: list[Write] = []  # on writes and approvals


class Reservations:
    """The ledger as one decision sees it: the service's entries, and behind them the guard's."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._failure: LedgerUnavailable | None = None
        self._were_free: set[str] = set()

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        held = self._working().look_up([*keys, *(_OWN + key for key in keys)])
        found = {key: value for key in keys if (value := held.get(key, held.get(_OWN + key))) is not None}
        self._were_free.update(key for key in keys if key not in found)
        return found

    def tally(self, key: str, since: float, until: float, most: int) -> Tally:
        return self._working().tally(key, since, until, most)

    def reserve(self, shares: list[TallyChange], claims: list[Write]) -> Reservation | None:
        """None when the checks must look again: another call came first, or the ledger has just failed."""
        if self._failure or not (shares or claims):
            return Reservation()
        try:
            held = self.look_up([claim.key for claim in claims]) if claims else {}
            # Another call's entry may have appeared since the checks looked.
            if taken := self._were_free.intersection(held):
                self._were_free -= taken
                return None
            free = {claim.key: replace(claim, key=_OWN + claim.key) for claim in claims if claim.key not in held}
            reservation = Reservation(shares, list(free.values()))
            return reservation if self._ledger.update(shares, reservation.claims) else None
        except LedgerUnavailable as error:
            self._failure = error
            return None

    def _working(self) -> Ledger:
        if self._failure:
            raise self._failure
        return self._ledger


def release(ledger: Ledger, reservation: Reservation, *, may_be_made: bool = False) -> None:
    """A call that may have been made keeps its shares, as uncertain ones. Raises `LedgerUnavailable`."""
    changes = []
    for share in reservation.shares:
        kept = {as_uncertain(value): at for value, at in share.added.items() if may_be_made}
        changes.append(TallyChange(share.key, None, kept, list(share.added), share.seconds))
    if changes or reservation.claims:
        ledger.update(changes, freed=[claim.key for claim in reservation.claims])
