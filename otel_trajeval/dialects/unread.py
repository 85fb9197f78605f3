"""Fails safe: what a trace shows and we could not read must not pass for nothing."""

from bisect import bisect_left
from itertools import accumulate
from typing import Any

from otel_trajeval.dialects.calls import ModelCall
from otel_trajeval.dialects.content import has_unreadable_output
from otel_trajeval.dialects.model_calls import stopped_by_itself
from otel_trajeval.dialects.tree import Node, by_start
from otel_trajeval.dialects.unplaced import Guess, guess, proposal
from otel_trajeval.dialects.values import words
from otel_trajeval.model import Gap, Trajectory


def unknown_run(trace_id: bytes, nodes: list[Node]) -> Trajectory | None:
    """A run with no steps, if the trace looks like an agent's. A tool's span alone may be a tool server's."""
    found = _guesses(nodes)
    roles = {each.role for each in found.values()}
    if "model" not in roles and not roles >= {"agent", "tool"}:
        return None
    root = min(found, key=lambda node: (node.start, node.span.span_id)).span
    return Trajectory(
        trace_id=trace_id.hex(),
        span_id=root.span_id.hex(),
        service=root.resource.text("service.name"),
        service_version=root.resource.text("service.version"),
        gaps=[Gap.UNKNOWN_SPANS, Gap.MESSAGES, Gap.TOKENS, Gap.HISTORY],
        steps=[],
    )


def add_unread_gaps(run: Trajectory, nodes: list[Node], models: list[ModelCall]) -> None:
    """`nodes` are all of the trace's, after they were linked as a tree."""
    gaps = [node.gap for node in nodes if node.gap]
    if unexplained(run, nodes):
        gaps.append(Gap.UNKNOWN_SPANS)
    # Where tools have spans, one would show a call that the reply hides.
    if any(_may_hide_a_call(model) for model in models) and not any(node.role == "tool" for node in nodes):
        gaps.append(Gap.UNREAD_PART)
    # A part of a kind that we do not know may be a tool that the provider ran, which has no span.
    if any(message.unread for model in models for message in model.output):
        gaps.append(Gap.UNREAD_PART)
    if gaps:
        run.gaps += [gap for gap in sorted(set(gaps)) if gap not in run.gaps]


def proposals(run: Trajectory | None, nodes: list[Node]) -> list[dict[str, Any]]:
    """Entries for the policy's `spans` section, unless the run was read well without them."""
    if run and Gap.UNKNOWN_SPANS not in run.gaps and any(step.kind == "tool_call" for step in run.steps):
        return []
    unplaced = [node for node in nodes if node.role == "other" and not node.is_placed]
    has_models = any(node.role == "model" for node in nodes)
    doubted = set(unexplained(run, nodes)) if run else set()
    entries = [(node, proposal(node.span)) for node in sorted(unplaced, key=by_start)]
    return [
        entry for node, entry in entries if entry and (entry["kind"] != "model" or not has_models or node in doubted)
    ]


def _may_hide_a_call(model: ModelCall) -> bool:
    if model.output or model.error:
        return False
    return any(has_unreadable_output(node) for node in model.nodes) and not stopped_by_itself(model.nodes)


def _guesses(nodes: list[Node]) -> dict[Node, Guess]:
    return {
        node: found for node in nodes if node.role == "other" and not node.is_placed and (found := guess(node.span))
    }


def unexplained(run: Trajectory, nodes: list[Node]) -> list[Node]:
    """The spans that look like a model's or a tool's, and are no second record of one of the run's steps."""
    found = _guesses(nodes)
    if not found:
        return []
    called = {
        words(name) for step in run.steps if step.kind != "agent_invoke" for name in (step.name, step.via) if name
    }
    has_spanless_call = any(step.kind == "tool_call" and step.span_id is None for step in run.steps)
    during = {role: _Times([node for node in nodes if node.role == role]) for role in ("model", "tool")}

    def is_explained(node: Node, looks: Guess) -> bool:
        if looks.role == "agent":
            return True
        if looks.role == "model":
            return during["model"].overlap(node)
        if looks.name is None:
            return has_spanless_call or during["tool"].overlap(node)
        parts = words(looks.name)  # a server's name may come before its tool's
        return any(parts[first:] in called for first in range(len(parts))) or during["tool"].inside(node)

    return [node for node, looks in found.items() if not is_explained(node, looks)]


class _Times:
    def __init__(self, nodes: list[Node]) -> None:
        spells = sorted((node.span.start, node.span.end) for node in nodes)
        self._starts = [start for start, _ in spells]
        self._ends = [end for _, end in spells]
        self._latest_ends = list(accumulate(self._ends, max))

    def overlap(self, node: Node) -> bool:
        begun = bisect_left(self._starts, node.span.end + 1)
        return begun > 0 and self._latest_ends[begun - 1] > node.span.start

    def inside(self, node: Node) -> bool:
        """Whether one of them ran within this span, which then only wraps it."""
        index = bisect_left(self._starts, node.span.start)
        return index < len(self._ends) and self._ends[index] <= node.span.end
