"""A set of goldens, and which of them a run is compared with."""

import hashlib
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.paths import both_signatures, names_actors, share, step_counts
from otel_trajeval.goldens.renaming import T, with_current_names
from otel_trajeval.model import Comparison, Trajectory, Verdict
from otel_trajeval.policy.globs import by_specificity
from otel_trajeval.policy.loading import PolicySet

if TYPE_CHECKING:
    from otel_trajeval.goldens.nearest import Index, Neighbour

MAX_DISTANCE = 0.75
_NOTABLE_DIVERGENCE = 1


class Library:
    def __init__(self, goldens: list[Golden], policy: PolicySet | None = None) -> None:
        """With a policy, the goldens take the current names of its renamed tools. Their versions stay."""
        self.written, self._policy = goldens, policy
        self.version = version_of(goldens)
        self.goldens = [*map(self.with_current_names, goldens)]
        self._by_task: dict[str | None, list[int]] = {}
        for place, golden in enumerate(goldens):
            self._by_task.setdefault(golden.task_id, []).append(place)
        self.globs = list(dict.fromkeys(golden.task_id for golden in goldens if golden.task_id and golden.is_glob))
        self._services = {golden.service for golden in goldens}
        self._index = lru_cache(256)(self._build_index)

    def under(self, policy: PolicySet) -> "Library":
        renaming = policy if policy.renames(None) else None
        return self if renaming is self._policy else Library(self.written, renaming)

    def with_current_names(self, run: T) -> T:
        return with_current_names(run, self._policy.renames(run.service)) if self._policy else run

    def of_task(self, run: Trajectory) -> list[Golden]:
        return _for_service(self.for_task(run.task_id), run.service)

    def for_task(self, task: str | None) -> list[Golden]:
        """Of any service."""
        return [self.goldens[place] for place in self._places(task)]

    def task_version(self, task: str) -> str | None:
        return version_of([self.written[place] for place in self._places(task)])

    def _places(self, task: str | None) -> list[int]:
        """A task's own goldens come before those of a glob, and a closer glob before a looser one."""
        own = self._by_task.get(task, [])
        if not task or not self.globs or any(not self.goldens[place].regression for place in own):
            return own
        closest = [glob for glob in by_specificity(task, self.globs) if glob != task][-1:]
        return own + [place for glob in closest for place in self._by_task[glob]]

    def pair(self, run: Trajectory) -> Golden | None:
        return self.compare(run)[0]

    def compare(
        self, run: Trajectory, checked: Verdict | None = None, limit: float = MAX_DISTANCE
    ) -> tuple[Golden | None, Comparison | None]:
        """With a golden of its task, else with the nearest of its service within `limit`.

        Where the checks chose one of the task's goldens, that choice and its figures stand: they saw the arguments.
        """
        if not self.goldens:
            return None, None
        run = self.with_current_names(run)
        own = [golden for golden in self.of_task(run) if golden.describes_path]
        if own:
            chosen = [golden for golden in own if checked and golden.label == checked.golden]
            found = _new_index(chosen or own, names_actors(run)).nearest(run, 1)
            comparison = replace(_measured(run, found), paired_by="task")
            if chosen and checked and (earlier := checked.comparison):
                comparison.steps_in_order, comparison.step_efficiency = earlier.steps_in_order, earlier.step_efficiency
            return found.golden, comparison
        # Services with no goldens of their own share one index.
        index = self._index(
            run.service if run.service is None or run.service in self._services else "", names_actors(run)
        )
        if index is None:
            return None, Comparison(paired_by="none", note="no golden describes a run of this service")
        found = index.nearest(run, limit)
        if found.distance > limit:
            note = f"no golden is near: the nearest is at distance {found.distance:.2f}, and the limit is {limit:g}"
            return None, Comparison(paired_by="none", distance=round(found.distance, 3), note=note)
        return found.golden, _measured(run, found)

    def _build_index(self, service: str | None, actors: bool) -> "Index | None":
        goldens = [golden for golden in _for_service(self.goldens, service) if golden.describes_path]
        return _new_index(goldens, actors) if goldens else None


def version_of(goldens: list[Golden]) -> str | None:
    """Sorted, so that renaming a file makes no new version. How a task is run changes no grade, and is left out."""
    encoded = sorted(msgspec.json.encode(replace(one, turn=UNSET, turns=UNSET), order="sorted") for one in goldens)
    return hashlib.sha256(b"".join(encoded)).hexdigest()[:12] if goldens else None


def _new_index(goldens: list[Golden], actors: bool) -> "Index":
    from otel_trajeval.goldens.nearest import Index  # numpy is slow to import

    return Index(goldens, actors=actors)


def _for_service(goldens: list[Golden], service: str | None) -> list[Golden]:
    return [golden for golden in goldens if golden.service is None or service in (None, golden.service)]


def _measured(run: Trajectory, found: "Neighbour") -> Comparison:
    from rapidfuzz.distance import LCSseq

    ours, theirs = both_signatures(run, found.golden)
    taken, needed = step_counts(run, found.golden)
    return Comparison(
        paired_by="nearest",
        distance=round(found.distance, 3),
        divergence=round(found.divergence, 3),
        steps_in_order=round(share(LCSseq.similarity(ours, theirs), len(theirs)), 3),
        step_efficiency=round(share(needed, taken), 3),
        note=_excess(run, found.golden) if found.divergence > _NOTABLE_DIVERGENCE else None,
    )


def _excess(run: Trajectory, golden: Golden) -> str:
    counts = {
        kind: tuple(sum(step.kind == kind for step in each.steps) for each in (run, golden))
        for kind in sorted(golden.kinds)
    }
    kind = max(counts, key=lambda kind: counts[kind][0] - counts[kind][1])
    (seen, expected), noun = counts[kind], f"{kind.replace('_', ' ')}s"
    return f"{seen / expected:.3g} times the golden's {noun}" if expected else f"{seen} {noun}; the golden has none"
