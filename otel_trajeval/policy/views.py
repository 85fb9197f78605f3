"""`step` and `run` as an expression sees them. Nothing is converted until it is read.

What was not recorded is left out, so that reading it is an error and not a quiet `false`.
"""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import holds_mask, is_mask
from otel_trajeval.policy.values import NOTHING, Cut, Failure, Masked, Undecided

STEP_FIELDS = (
    *("kind", "actor", "name", "args", "output", "result", "error", "effects"),
    *("tokens", "start", "latency_ms", "model", "via", "tenant", "decision"),
)
RUN_FIELDS = (
    *("service", "service_version", "environment", "task_id", "conversation_id", "tenant"),
    *("query", "final_answer", "failed", "paused", "state"),
    *("input_tokens", "output_tokens", "total_tokens", "total_latency_ms", "steps", "history"),
)
_NULLABLE = ("error", "model", "via", "decision", "service", "task_id", "conversation_id")
_MAX_REPR = 100_000
_ABSENT: Any = object()
EffectsAt = Callable[[int], Collection[str]]  # by a step's index, which is negative in the history


def as_tool_call(handoff: Step) -> Step:
    """The call of the tool through which it was made."""
    return replace(handoff, kind="tool_call", name=handoff.via)


class _View(Mapping[str, Any]):
    __slots__ = ("_read",)
    _fields: tuple[str, ...]
    _read: dict[str, Any]

    def _value(self, field: str) -> Any:
        raise NotImplementedError

    def __getitem__(self, field: str) -> Any:
        if field not in self._read:
            value = self._value(field) if field in self._fields else None
            self._read[field] = _ABSENT if value is None and field not in _NULLABLE else value
        if (value := self._read[field]) is _ABSENT:
            raise KeyError(field)
        return value

    def __iter__(self) -> Iterator[str]:
        return (field for field in self._fields if field in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class StepView(_View):
    __slots__ = ("_effects_at", "position", "step")
    _fields = STEP_FIELDS

    def __init__(self, step: Step, position: int | None, effects_at: EffectsAt | None) -> None:
        self.step, self.position, self._effects_at = step, position or 0, None if position is None else effects_at
        self._read = {} if step.name is None else {"name": step.name}

    def _value(self, field: str) -> Any:
        step = self.step
        match field:
            case "args":
                return _unmasked(step.args)
            case "output":
                if step.is_cut is True:
                    return Cut(step.output or "")
                return step.output or "" if step.kind not in ("tool_call", "retrieval") or step.error else step.output
            case "result":
                return _result(step)
            case "effects":
                return sorted(self._effects_at(self.position)) if self._effects_at and step.name else None
            case "start":
                with suppress(ValueError, OverflowError, OSError):
                    return None if step.start is None else datetime.fromtimestamp(step.start, UTC)
                return None
        return getattr(step, field)


class RunView(_View):
    """For an expression that names those kinds of step, and those tools that run an agent."""

    _fields = RUN_FIELDS

    def __init__(
        self,
        run: Trajectory,
        kinds: Collection[str] = (),
        names: Collection[str] = (),
        effects_at: EffectsAt | None = None,
        parsed: dict[tuple[str, str], Any] | None = None,
    ) -> None:
        self.parsed = {} if parsed is None else parsed  # by helper and text; the views of one run share it
        self._run, self._kinds, self._names, self.effects_at = run, kinds, names, effects_at
        self._read = {}
        self._steps: dict[object, list[StepView]] = {}
        self.worked_out: dict[object, Any] = {}  # what expressions keep from one step to the next

    def _value(self, field: str) -> Any:
        run = self._run
        match field:
            case "steps":
                return self.steps(field, True)
            case "history":
                return None if Gap.HISTORY in run.gaps else self.steps(field, True)
            case "final_answer" if Gap.ANSWER in run.gaps:
                return Cut(run.final_answer or "")
            case "final_answer" if Gap.MESSAGES not in run.gaps:
                return run.final_answer or ""
            case "environment":
                return run.environment or None
        return getattr(run, field)

    def steps(self, span: str, every_kind: bool) -> list[StepView]:
        """The list that the span is a part of. `before` and `after` hold calls and handoffs, unless told otherwise."""
        key = span if span in ("steps", "history") else every_kind
        if key not in self._steps:
            run = self._run
            steps = run.steps if span == "steps" else run.history if span == "history" else run.history + run.steps
            self._steps[key] = self._views(steps, 0 if span == "steps" else -len(run.history), key is not False)
        return self._steps[key]

    def span(self, span: str, index: int | None, every_kind: bool) -> tuple[int, int, float, str]:
        """Where it starts and ends in its list, how many steps it may lack, and why. Raises `Undecided`."""
        run, steps = self._run, self.steps(span, every_kind)
        if span in ("steps", "history"):
            if span not in self:
                raise Undecided(f"{span} was not recorded")
            return 0, len(steps), 0, ""
        if index is None:
            raise Undecided("the step's place in its run is not known")
        why = "steps may be missing" if run.gaps and run.structural_gaps else ""
        if span == "before":
            why = why or "earlier turns may be missing" * (Gap.HISTORY in run.gaps)
            return 0, bisect_left(steps, index, key=_position), inf if why else 0, why
        why = why or "the run is paused, so more steps may follow" * run.paused
        return bisect_right(steps, index, key=_position), len(steps), inf if why else 0, why

    def _views(self, steps: list[Step], first: int, every_kind: bool) -> list[StepView]:
        views, kinds, effects_at = [], self._kinds, self.effects_at
        for position, step in enumerate(steps, first):
            kind = step.kind
            # A handoff that bears its tool's name would count twice, unless the expression tells the kinds apart.
            if kind == "handoff" and step.via in self._names and (step.via != step.name or "tool_call" in kinds):
                views.append(StepView(as_tool_call(step), position, effects_at))
            is_call = kind in ("tool_call", "handoff") or (kind == "approval" and step.doubt)
            if is_call or (every_kind and (kind != "retrieval" or "retrieval" in kinds)):
                views.append(StepView(step, position, effects_at))
        return views


_position = attrgetter("position")


def _result(step: Step) -> Any:
    """Its output as JSON or as Python prints a dict, or else as the text that it is."""
    text = step.output or ""
    if step.is_cut is True or is_mask(text):
        return None
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        value = _unmasked(msgspec.json.decode(text))
        if step.error and type(value) is dict:
            return Failure(value)
        if type(value) is Masked or not step.error:
            return NOTHING if text.strip() == "null" else value
    if step.error:
        return NOTHING
    if text.startswith(("{'", "[{'", "['", "True", "False")) and len(text) <= _MAX_REPR:
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return _unmasked(msgspec.json.decode(msgspec.json.encode(ast.literal_eval(text))))
    return step.output


def _unmasked(value: Any) -> Any:
    """None for a mask, or for a list that has one as an item."""
    if not holds_mask(value):
        return value
    if type(value) is list:
        items = [_unmasked(item) for item in value]
        return None if any(new is None and old is not None for new, old in zip(items, value, strict=True)) else items
    if type(value) is not dict:
        return None
    entries = {key: _unmasked(item) for key, item in value.items()}
    hidden = [key for key, item in entries.items() if item is None and value[key] is not None]
    masked = Masked({key: item for key, item in entries.items() if key not in hidden})
    masked.hidden = hidden
    return masked
