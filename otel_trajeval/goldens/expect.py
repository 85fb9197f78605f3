"""Whether a run of a known task meets a golden's `expect`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from otel_trajeval.checks import Hit
from otel_trajeval.goldens import pairing
from otel_trajeval.goldens.arguments import ABSENT, Difference, difference
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.goldens.lookups import format_call, is_waiting, missing_lookups, unclear_calls
from otel_trajeval.goldens.masks import HASHED, REFERENCE, Masks
from otel_trajeval.goldens.paths import share, step_counts
from otel_trajeval.goldens.sources import CallComparer
from otel_trajeval.model import Gap, Step, Trajectory

_ORDERED = ("subsequence", "exact")
_CLOSED = ("exact", "unordered", "subset", "effects")  # no other call is allowed


class _Fit(NamedTuple):
    step: int  # its index in the run
    is_certain: bool


class GoldenMatch:
    """One run against one golden."""

    def __init__(self, run: Trajectory, golden: Golden, effects: ToolEffects, masks: Masks) -> None:
        self.golden, self._run, self._masks = golden, run, masks
        self._expect = expect = golden.expect or Expect(args="ignore")
        self._effects, self._comparer = effects, CallComparer(run, golden, masks)

        def counts(step: Step) -> bool:
            return is_compared(step, golden, effects)

        self._wanted = [step for step in golden.steps if step.kind == "tool_call" and counts(step)]
        if expect.match == "effects":  # the world is the same whichever agent acted
            self._wanted = [replace(step, actor=None) for step in self._wanted]
        self._calls = [
            index
            for index, step in enumerate(run.steps)
            if (step.kind == "tool_call" or (step.kind == "approval" and step.doubt)) and counts(step)
        ]
        self._fits = [sorted(self._candidates(want)) for want in self._wanted]
        order = pairing.as_seen(
            self._options(), [(want.start, want.end) if want.end else None for want in self._wanted]
        )
        self._wanted, self._fits = [self._wanted[at] for at in order], [self._fits[at] for at in order]
        self._is_unfinished = (
            bool(run.structural_gaps) or is_waiting(run) or any(not run.steps[i].name for i in self._calls)
        )
        pair = pairing.in_any_order if expect.match == "effects" else pairing.in_order
        self.steps_in_order = share(len(pair(self._options())), len(self._wanted))
        self.taken, self.needed = step_counts(run, golden)
        if (
            expect.only == "writes" and expect.match != "effects"
        ):  # the golden need not list its reads, so the run's cannot count against it
            self.taken, self.needed = len(self._calls) + 1, len(self._wanted) + 1
        self.answer = self._answer_mismatch()
        found = [*self._mismatches(), *filter(None, [self.answer])] if golden.expect else []
        self.mismatch = min(found, key=lambda hit: hit.unknown, default=None)

    def _candidates(self, want: Step) -> Iterator[_Fit]:
        for index in self._calls:
            got = self._run.steps[index]
            if _clash(want.name, got.name) or _clash(want.actor, got.actor):
                continue
            found = self._comparer.difference(want, index)
            if found is None or found.hidden:
                is_hidden = found or got.doubt or not got.name or (want.actor and not got.actor)
                yield _Fit(index, not is_hidden)
        # Other formats list an agent that is used as a tool among the tool calls.
        for index, got in enumerate(self._run.steps):
            if got.kind == "handoff" and want.name and want.name in (got.via, got.name):
                yield _Fit(index, True)

    def _options(self, keep: Callable[[_Fit], bool] = lambda _: True) -> list[list[int]]:
        return [[fit.step for fit in fits if keep(fit)] for fits in self._fits]

    def _mismatches(self) -> Iterator[Hit]:
        expect, run = self._expect, self._run
        pair = pairing.in_order if expect.match in _ORDERED else pairing.in_any_order
        pairs = pair(self._options())
        missing = self._missing(pairs)
        if missing is not None:
            yield self._explain(missing, pairs)
        if expect.match in _CLOSED:
            # A call that may not have been one is never the unexpected one.
            sure = {index for index in self._calls if not run.steps[index].doubt}
            for index in sorted(sure - pair(self._options(lambda fit: fit.step in sure)).keys())[:1]:
                yield self._unexpected(index)
        pairs = pair(self._options(lambda fit: fit.is_certain))
        if self._missing(pairs) is not None or (expect.match in _CLOSED and pairs.keys() < {*pairs, *self._calls}):
            yield Hit(f"the calls cannot be compared, as {self._obstacle()}", unknown=True)
        calls = self._calls
        if expect.match == "effects":
            yield from missing_lookups(run, self.golden, self._effects, self._comparer)
            yield from unclear_calls(run, self.golden, self._effects)
            calls = [index for index, step in enumerate(run.steps) if step.kind == "tool_call"]
        for key, value in expect.some_call_has.items():
            found = [difference({key: value}, run.steps[i].args, {"*": "subset"}, self._masks) for i in calls]
            if all(found):
                unknown = self._is_unfinished or any(each and each.hidden for each in found)
                yield Hit(f"no call had the expected value of argument {key!r}", unknown=unknown)
        if expect.max_steps is not None and run.step_count > expect.max_steps:
            yield Hit(f"the run took {run.step_count} steps; at most {expect.max_steps} were expected")

    def _obstacle(self) -> str:
        if tool := self._comparer.uncalled_source:
            return f"a value is to come from {tool}, which was not called; give a renamed tool `formerly` in the policy"
        hider = "the spans hide" if self._run.before_redaction is UNSET else "redaction or the spans hide"
        return f"{hider} part of them"

    def _missing(self, pairs: pairing.Pairs) -> int | None:
        unpaired = set(range(len(self._wanted))) - set(pairs.values())
        return None if self._expect.match == "subset" else min(unpaired, default=None)

    def _explain(self, missing: int, pairs: pairing.Pairs) -> Hit:
        want, unknown = self._wanted[missing], self._is_unfinished
        if self._expect.match in _ORDERED:
            for index in (fit.step for fit in self._fits[missing] if fit.step not in pairs):
                return self._on_step(index, ", out of the expected order", unknown)
        for index in self._calls:
            if index not in pairs and (reason := self._near_miss(want, index)):
                return self._on_step(index, reason, unknown)
        by = f" by {want.actor}" if want.actor else ""
        message = f"expected call {missing + 1} of {len(self._wanted)}, {want.name or 'any tool'}{by}, was not made"
        return Hit(message, agent=want.actor, tool=want.name, unknown=unknown)

    def _unexpected(self, index: int) -> Hit:
        if any(fit.step == index for fits in self._fits for fit in fits):
            return self._on_step(index, ", more often or elsewhere than expected")
        reasons = (self._near_miss(want, index) for want in self._wanted)
        return self._on_step(index, next(filter(None, reasons), ", which was not expected"))

    def _near_miss(self, want: Step, index: int) -> str | None:
        got = self._run.steps[index]
        if want.name != got.name:
            return None
        if _clash(want.actor, got.actor):
            return f", but it was expected from {want.actor}"
        found = self._comparer.difference(want, index)
        return f", but {self._describe(found)}" if found and not found.hidden else None

    def _describe(self, found: Difference) -> str:
        argument = f"argument {'.'.join(found.path)!r}"
        if found.seen is ABSENT or found.expected is ABSENT:
            return f"{argument} {'is missing' if found.seen is ABSENT else 'was not expected'}"
        seen, expected = (self._masks.shown(found.path[-1], value) for value in (found.seen, found.expected))
        if type(found.expected) is str and (reference := REFERENCE.fullmatch(found.expected)):
            source, _, number = reference["source"].partition(" ")
            giver = format_call(self.golden.steps[int(number) - 1]) if number else f"the {source}"
            expected = f"the {reference['kind']} that {giver} gave"
        return f"{argument} is {seen}, not {expected}" if seen and expected else f"{argument} differs"

    def _on_step(self, index: int, rest: str, unknown: bool = False) -> Hit:
        step = self._run.steps[index]
        message = f"{step.actor or 'an unnamed agent'} called {step.name or 'an unnamed tool'} at step {index}{rest}"
        return Hit(message, [index], step.actor, step.name, unknown=unknown)

    def _answer_mismatch(self) -> Hit | None:
        run = self._run
        is_hidden = run.final_answer is None and not run.failed and (Gap.MESSAGES in run.gaps or self._is_unfinished)
        is_hidden |= Gap.ANSWER in run.gaps
        answer = _folded(run.final_answer or "")
        for text in self._expect.answer_contains:
            if _folded(text) not in answer:
                if (
                    run.before_redaction is not UNSET
                    and HASHED.search(answer)
                    and self._masks.redacted("", text) != text
                ):
                    return Hit("the answer was redacted where it may hold an expected text", unknown=True)
                verb = "was not recorded whole, so it may lack" if is_hidden else "does not contain"
                return Hit(f"the answer {verb} {text!r}", unknown=is_hidden)
        return None


def is_compared(step: Step, golden: Golden, effects: ToolEffects) -> bool:
    """Whether a call, of the run or of the golden, is among those that the golden pairs."""
    took_effect = not step.error or step.receipt is not None
    if golden.expect and golden.expect.match == "effects":
        return took_effect and effects.has_effect(step, golden.writes)
    if golden.expect and golden.expect.only == "writes":
        return took_effect and any(rule.effect == "write" for rule in effects.rules_of(step))
    return True


def _clash(expected: str | None, seen: str | None) -> bool:
    return bool(expected and seen and expected != seen)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
