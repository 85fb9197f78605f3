"""Which turn was the first to make a write or to use an approval, in whatever order the turns are checked.

A ledger entry is never replaced. A turn that is earlier than the holder adds an entry behind it, and blames the holder.
"""

from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.hit import Culprit, Hit, LateHit
from otel_trajeval.checks.ledger import LedgerUnavailable, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import cut

_MAX_CLAIMS = 100  # on one key


class Claim(Struct):
    culprit: Culprit
    at: float  # 0 when no time was recorded
    marks: list[str]  # hashes; two calls that share one are one effect

    def encode(self) -> str:
        details = quote(msgspec.json.encode(self.culprit))
        return " ".join([self.culprit.trace_id, f"{self.at:.6f}", *self.marks, f"@{details}"])

    def blame(self, rest: str, call: Call, *, in_same_conversation: bool = False) -> LateHit:
        """`call` is the earlier turn's."""
        return late_hit(self.culprit, rest, call.tool, in_same_conversation=in_same_conversation)


class Standing(NamedTuple):
    earlier: Claim | None = None  # another turn that came first
    later: Claim | None = None  # another turn that was checked first, and came later
    is_one_effect: bool = False  # with another turn's call
    write: Write | None = None


def late_hit(culprit: Culprit, rest: str, tool: str = "a tool", *, in_same_conversation: bool = False) -> LateHit:
    tool, steps = culprit.tool or tool, [] if culprit.step is None else [culprit.step]
    message = f"{culprit.actor or 'an unnamed agent'} called {tool}{f' at step {culprit.step}' * bool(steps)}{rest}"
    return LateHit(culprit, Hit(message, steps, culprit.actor, tool, tool, not culprit.is_sure), in_same_conversation)


def claim_of(run: Run, call: Call, marks: list[str], *, is_sure: bool = True) -> Claim:
    return Claim(culprit_of(run, call, is_sure=is_sure), call.step.start or 0, marks)


def culprit_of(run: Run, call: Call, *, is_sure: bool) -> Culprit:
    trajectory, step = run.trajectory, call.step
    actor, tool, version = (name and cut(name, 100) for name in (step.actor, step.name, trajectory.service_version))
    span_id = step.span_id or trajectory.span_id
    return Culprit(trajectory.trace_id, call.index, span_id, actor, tool, version, is_sure, trajectory.service)


def contest(run: Run, key: str, mine: Claim, seconds: float, within: float = float("inf")) -> Standing:
    """Claims that are further apart than `within` are no rivals. Raises `LedgerUnavailable`."""
    ledger = run.memory.ledger
    if ledger is None:
        return Standing()
    rivals, write = [], None
    for _ in range(_MAX_CLAIMS):
        if (value := ledger.look_up([key]).get(key)) is None:
            write = Write(key, mine.encode(), seconds)
            break
        if (held := _decode(value)).culprit.trace_id == mine.culprit.trace_id:
            break
        if abs(held.at - mine.at) <= within:
            rivals.append(held)
        key = run.memory.service_key("behind", key, value)
    else:
        raise LedgerUnavailable("too many turns made the same call")
    if any(set(mine.marks) & set(rival.marks) for rival in rivals):
        return Standing(is_one_effect=True)
    first = min(rivals, key=lambda rival: rival.at, default=None)
    if first and (run.memory.reservation or not 0 < mine.at < first.at):
        return Standing(earlier=first)
    return Standing(later=first, write=write)


def _decode(value: str) -> Claim:
    trace_id, at, *marks = value.split(" ")
    if marks and marks[-1].startswith("@"):
        return Claim(msgspec.json.decode(unquote(marks[-1][1:]), type=Culprit), float(at), marks[:-1])
    # An entry without details has its time to the nearest second.
    return Claim(Culprit(trace_id), max(float(at) - 0.5, 0), marks)
