"""A policy's limits across runs, as checks.

The ledger has a tally of calls for each limit and each value of its `per`. A verdict on a finished run rests only on
calls that runs have shown. The guard also counts its reservations, each of which gives way to the call once it is seen.
"""

from collections.abc import Iterator
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple
from unicodedata import normalize

from msgspec.structs import replace

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.claims import culprit_of, late_hit
from otel_trajeval.checks.hit import Hit, LateHit, on_call
from otel_trajeval.checks.ledger import LedgerUnavailable, Tally, TallyChange
from otel_trajeval.checks.run import Run
from otel_trajeval.checks.tallies import UNIT, Total, Use, decode_use, distinct, running_totals, total_of
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.format import MAX_COUNTED, CallLimit
from otel_trajeval.policy.globs import matches

_KEPT_LONGER = 24 * 3600  # than the window, for runs that arrive late
_CLOCK_SLACK = 60  # seconds between a reservation and its span, when nothing else ties them
_MAX_AMOUNT = 1e20  # above any `max`
_Results = Iterator[Hit | LateHit | TallyChange]


class _Counted(NamedTuple):
    call: Call
    use: Use
    doubt: str  # why its share is not known


def as_check(limit: CallLimit, *, is_of_one_service: bool) -> Check:
    def hits(run: Run, settings: Settings) -> _Results:
        return _Limit(limit, run, is_of_one_service).results()

    needs_content = any(expression.reads_content for expression in limit.expressions.values())
    beforehand = all(expression.beforehand for expression in limit.expressions.values())
    return Check(limit.name, "authority", limit.level, Settings, hits, needs_content, beforehand=beforehand)


def may_have_counted(call: Call) -> bool:
    """A write that timed out may have been made. One that was answered with an error was not."""
    return call.took_effect or (call.may_have_taken_effect and call.cause in ("transient", "hidden"))


class _Limit:
    """One limit, on one run."""

    def __init__(self, limit: CallLimit, run: Run, is_of_one_service: bool) -> None:
        self._limit, self._run = limit, run
        self._hash = run.memory.service_key if is_of_one_service else run.memory.shared_key

    def results(self) -> _Results:
        run, limit = self._run, self._limit
        if not any(matches(call.tool, limit.tools) for call in run.judged):
            return
        by_key: dict[str, list[_Counted]] = {}
        for call, at, turn in self._calls():
            try:
                if placed := self._place(call, at, turn):
                    by_key.setdefault(placed[0], []).append(placed[1])
            except Undecided as error:
                if may_have_counted(call):
                    yield on_call(call, f", and what it counts against is not known: {error}", unknown=True)
        for key, counted in by_key.items():
            if counted[-1].call.index >= run.first_judged:
                yield from self._reserve(key, counted) if run.memory.reservation else self._record(key, counted)

    def _calls(self) -> Iterator[tuple[Call, float, int]]:
        """Each with its time and its turn."""
        run = self._run
        calls = run.judged if run.memory.holds_earlier_calls else run.calls
        limited = {call.index: call for call in calls if matches(call.tool, self._limit.tools)}
        latest, turn = 0.0, 0
        for index, step in enumerate(run.trajectory.steps):
            latest, turn = step.start or latest, turn + (step.kind == "user_message")
            if index in limited:
                yield limited[index], latest, turn

    def _place(self, call: Call, at: float, turn: int) -> tuple[str, _Counted] | None:
        """Its tally's key, and its share. Raises `Undecided` when the tally is not known."""
        limit, run = self._limit, self._run
        doubt, is_sure = "", call.certain and call.took_effect
        amount: int | None = UNIT
        try:
            if limit.when and not limit.when.holds(run.view_for(limit.when), call.step, call.index):
                return None
        except Undecided as error:
            doubt, is_sure = f"whether it counts is not known: {error}", False
        per = _as_key(self._value(limit.per, call)) if limit.per else b""
        try:
            amount = _as_amount(self._value(limit.sum, call)) if limit.sum else UNIT
        except Undecided as error:
            amount, doubt = None, f"its amount is not known: {error}"
        if amount is not None and amount < 0:  # it must not make room for other calls
            amount, doubt = 0, "its amount is negative"
        key = self._hash("limit", limit.name, *(one.source if one else "" for one in (limit.per, limit.sum)), per)
        mark = call.idempotency_key or call.step.receipt
        use = Use(
            culprit_of(run, call, is_sure=is_sure),
            call.step.span_id or f"{call.index}@{at}",
            at,
            amount,
            self._hash(key, call.tool, call.key)[:16] if call.key else "",
            self._hash(key, call.tool, mark)[:16] if mark else "",
            turn,
        )
        return key, _Counted(call, use, doubt)

    def _value(self, expression: Expression, call: Call) -> Any:
        return expression.value(self._run.view_for(expression), call.step, call.index)

    def _read(self, key: str, uses: list[Use]) -> tuple[Tally, str]:
        """What is held near those in time, and why that may not be all."""
        ledger, window, times = self._run.memory.ledger, self._limit.window, [use.at for use in uses]
        try:
            tally = (
                ledger.tally(key, min(times) - window, max(times) + window, MAX_COUNTED) if ledger else Tally("", [])
            )
        except LedgerUnavailable as error:
            return Tally("", []), f"the ledger is unavailable: {error}"
        return tally, f"it has over {MAX_COUNTED:,} calls to count" if len(tally.values) == MAX_COUNTED else ""

    def _reserve(self, key: str, counted: list[_Counted]) -> _Results:
        """For the guard, whose call is the last."""
        *earlier, judged = counted
        mine = replace(judged.use, name=self._run.memory.reservation or "", is_reserved=True)
        if not self._run.memory.knows_trace:
            mine.culprit = replace(mine.culprit, trace_id="")
        tally, lack = self._read(key, [mine])
        stored = {value: decode_use(value) for value in tally.values}
        # One of the same name is from an earlier question about this very call.
        held = [use for use in stored.values() if use.name != mine.name]
        unmatched, unheld = held.copy(), []
        for call, use, _ in earlier:
            # A chat's earlier turns had traces of their own.
            trace_id = mine.culprit.trace_id if use.turn == mine.turn else ""
            use = replace(use, culprit=replace(use.culprit, trace_id=trace_id))
            if may_have_counted(call) and not _take_same_call(use, unmatched):
                is_near = bool(use.at) or use.turn == mine.turn
                culprit = replace(use.culprit, is_sure=use.culprit.is_sure and is_near)
                unheld.append(replace(use, at=use.at or mine.at, culprit=culprit))
        failed = {
            (use.culprit.trace_id, use.arguments): call.index for call, use, _ in earlier if not may_have_counted(call)
        }
        # What was reserved for a later step is a retry's, and stays.
        freed = {
            id(use)
            for use in unmatched
            if use.is_reserved and (use.culprit.step or 0) <= failed.get((use.culprit.trace_id, use.arguments), -1)
        }
        held = [use for use in held if id(use) not in freed]
        removed = [value for value, use in stored.items() if use.name == mine.name or id(use) in freed]
        uses = distinct([use for use in (*held, *unheld, mine) if mine.at - use.at < self._limit.window])
        if uses[-1] is mine:
            yield from self._judge(judged, total_of(uses), lack)
        yield TallyChange(key, tally.version, {mine.encode(): mine.at}, removed, self._limit.window + _KEPT_LONGER)

    def _record(self, key: str, counted: list[_Counted]) -> _Results:
        """Brings the tally up to date with this run, however much of it was seen before."""
        trace_id = self._run.trajectory.trace_id
        tally, lack = self._read(key, [one.use for one in counted])
        held = {value: decode_use(value) for value in tally.values}
        before = [use for use in held.values() if not use.is_reserved]
        reserved = [use for use in held.values() if use.is_reserved]
        seen = {use.name: use for use in before if use.culprit.trace_id == trace_id}
        mine = {one.use.identity: one for one in counted if may_have_counted(one.call)}
        for _, use, _ in mine.values():
            if use.name in seen:
                use.blamed = seen[use.name].blamed
            else:
                _take_same_call(use, reserved)
        for _, use, _ in counted:
            # A failure frees only what was reserved for it, and not for a later try.
            if use.identity not in mine:
                reserved = [one for one in reserved if not _is_reserved_for_failure(one, use)]
        kept = [use for use in before if use.identity not in mine and not self._is_disproved(use)]
        after = kept + [one.use for one in mine.values()]

        totals = self._totals(after)
        for identity, one in mine.items():
            if identity in totals:
                yield from self._judge(one, totals[identity][1], lack)
        if mine:
            yield from self._blame_later_calls([one.use for one in mine.values()], before, totals)
        wanted = {id(use) for use in (*kept, *reserved)}
        values = {one.use.encode(): one.use.at for one in mine.values()}
        added = {value: at for value, at in values.items() if value not in held}
        removed = [value for value, use in held.items() if id(use) not in wanted and value not in values]
        if added or removed:
            yield TallyChange(key, tally.version, added, removed, self._limit.window + _KEPT_LONGER)

    def _is_disproved(self, use: Use) -> bool:
        """Of a call that this reading of the run lacks. Late spans may show that it failed, or give it its span."""
        run = self._run
        if use.culprit.trace_id != run.trajectory.trace_id or (run.may_lack_steps and "@" not in use.name):
            return False
        # One trace may hold several runs, one after another.
        times = [time for step in run.trajectory.steps for time in (step.start, step.end) if time]
        return not use.at or (bool(times) and min(times) <= use.at <= max(times))

    def _totals(self, uses: list[Use]) -> dict[str, tuple[Use, Total]]:
        trace_id = self._run.trajectory.trace_id

        def order(use: Use) -> tuple[float, bool, str, int]:
            culprit = use.culprit
            return use.at, not use.at and culprit.trace_id == trace_id, culprit.trace_id, culprit.step or 0

        totals = running_totals(distinct(sorted(uses, key=order)), self._limit.window)
        return {use.identity: (use, total) for use, total in totals}

    def _blame_later_calls(self, mine: list[Use], before: list[Use], now: dict[str, tuple[Use, Total]]) -> _Results:
        """Those that were checked first. The blame is stored, so that a redelivered run gives the same."""
        first, trace_id = min(mine, key=lambda use: use.at), self._run.trajectory.trace_id
        over = {
            identity: (use, total)
            for identity, (use, total) in now.items()
            if use.culprit.trace_id != trace_id and use.at >= first.at > 0 and self._is_over(use, total)
        }
        if not over:
            return
        blamed = {identity for use in mine for identity in use.blamed}
        were_over = {identity for identity, pair in self._totals(before).items() if self._is_over(*pair)}
        if tipped := [identity for identity in over if identity not in were_over and identity not in blamed]:
            first.blamed = [*first.blamed, *tipped]
        for identity, (use, total) in over.items():
            if identity in blamed or identity not in were_over:
                yield late_hit(use.culprit, f"{self._excess(total)}, counting trace {trace_id}, which arrived later")

    def _is_over(self, use: Use, total: Total) -> bool:
        return bool(use.amount) and use.culprit.is_sure and total.at_least > _as_amount(self._limit.max)

    def _judge(self, counted: _Counted, total: Total, lack: str) -> Iterator[Hit]:
        call, use, doubt = counted
        may_be_over = use.amount != 0 and total.at_most > _as_amount(self._limit.max)
        if self._is_over(use, total):
            yield on_call(call, self._excess(total))
        elif lack or may_be_over or (doubt and use.amount == 0):
            cause = lack or doubt or "the effect, the amount or the time of some calls is not known"
            yield on_call(call, f", which may exceed the limit of {self._in_words(None)}: {cause}", unknown=True)

    def _excess(self, total: Total) -> str:
        return f", which makes {self._in_words(total.at_least)}; the limit is {self._limit.max:,.15g}"

    def _in_words(self, amount: int | None) -> str:
        limit = self._limit
        figure = limit.max if amount is None else amount / UNIT
        what = f"in {limit.sum.source}" if limit.sum else "call" if figure == 1 else "calls"
        unit, size = next(
            ((unit, size) for unit, size in (("h", 3600), ("m", 60)) if not limit.window % size), ("s", 1)
        )
        per = f" for one {limit.per.source}" if limit.per else ""
        return f"{figure:,.15g} {what} within {limit.window / size:g}{unit}{per}".replace("step.args.", "")


def _as_key(value: Any) -> bytes:
    """One tool may take as text the id that another takes as a number."""
    if type(value) is list:
        return canonical([_as_key(item).decode() for item in value])
    if type(value) not in (str, int, float, bool) or value == "" or holds_mask(value):
        raise Undecided("`per` is empty or hidden, or is not a string, a number or a list")
    return normalize("NFC", value).encode(errors="replace") if type(value) is str else canonical(value)


def _as_amount(value: Any) -> int:
    try:
        if type(value) in (str, int, float) and isfinite(number := float(value)):
            return round(Decimal(repr(max(-1, min(number, _MAX_AMOUNT)))) * UNIT)
    except (ValueError, OverflowError):
        pass
    raise Undecided("it is not a number")


def _take_same_call(use: Use, others: list[Use]) -> bool:
    """Removes another record of the same call. The guard may not know the trace, nor a span the arguments."""
    best: tuple[bool, bool, float, int] | None = None
    for index, other in enumerate(others):
        traces = (use.culprit.trace_id, other.culprit.trace_id)
        if use.culprit.tool != other.culprit.tool or (all(traces) and traces[0] != traces[1]):
            continue
        same_arguments, apart = bool(use.arguments) and use.arguments == other.arguments, abs(use.at - other.at)
        if all(traces) or same_arguments or (not use.arguments and apart <= _CLOCK_SLACK):
            rank = (not same_arguments, not all(traces), apart, index)
            best = min(best or rank, rank)
    if best:
        del others[best[-1]]
    return best is not None


def _is_reserved_for_failure(reserved: Use, failed: Use) -> bool:
    is_alike = (reserved.culprit.trace_id, reserved.arguments) == (failed.culprit.trace_id, failed.arguments)
    return is_alike and reserved.at <= failed.at + _CLOCK_SLACK
