"""Pairs expected calls with calls seen. `options[n]` lists, in order, the calls that expected call `n` could be."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import groupby

Pairs = dict[int, int]  # seen to expected
_Chain = tuple[int, int, "_Chain | None"]


def in_order(options: list[list[int]]) -> Pairs:
    """A longest common subsequence, by Hunt and Szymanski's method."""
    ends: list[int] = []
    chains: list[_Chain] = []
    for expected, places in enumerate(options):
        for seen in reversed(places):
            length = bisect_left(ends, seen)
            if ends[length : length + 1] != [seen]:
                ends[length : length + 1] = [seen]
                chains[length : length + 1] = [(seen, expected, chains[length - 1] if length else None)]
    pairs: Pairs = {}
    chain = chains[-1] if chains else None
    while chain:
        seen, expected, chain = chain
        pairs[seen] = expected
    return pairs


def in_any_order(options: list[list[int]]) -> Pairs:
    """A maximum bipartite matching, by augmenting paths."""
    pairs: Pairs = {}
    assigned: dict[int, int] = {}
    for start in range(len(options)):
        free, reached_from = _path_to_free_place(start, options, pairs)
        while free is not None:
            expected = pairs[free] = reached_from[free]
            previous, assigned[expected] = assigned.get(expected), free
            free = previous
    return pairs


def as_seen(options: list[list[int]], times: Sequence[object]) -> list[int]:
    """The expected calls in their order, except that neighbours with equal times take the order of the calls seen."""
    order: list[int] = []
    reached = -1
    for _, members in groupby(range(len(options)), lambda at: times[at] or at):
        group = list(members)
        pairs = in_any_order([[seen for seen in options[at] if seen > reached] for at in group])
        order += dict.fromkeys([*(group[pairs[seen]] for seen in sorted(pairs)), *group])
        reached = max(pairs, default=reached)
    return order


def _path_to_free_place(start: int, options: list[list[int]], pairs: Pairs) -> tuple[int | None, dict[int, int]]:
    reached_from: dict[int, int] = {}
    waiting = deque([start])
    while waiting:
        expected = waiting.popleft()
        for seen in options[expected]:
            if seen not in reached_from:
                reached_from[seen] = expected
                if seen not in pairs:
                    return seen, reached_from
                waiting.append(pairs[seen])
    return None, reached_from
