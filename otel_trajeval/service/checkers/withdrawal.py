"""Which of a run's reported findings its late spans disprove.

A finding can also vanish because the policy changed, a ledger entry expired or part of the run is out of sight. So it
counts as disproved only if the whole run lacks it, while the spans that last showed it, checked again now, still do.
"""

from collections.abc import Callable, Mapping
from functools import cache

from otel_trajeval.assembly import Basis
from otel_trajeval.model import Finding, Trajectory, Verdict

_RANK = {"warn": 0, "fail": 1, "critical": 2}


def basis_of(finding: Finding, verdict: Verdict, fragments: int) -> Basis | None:
    """None for a finding that accuses the run of nothing."""
    return None if _is_undecided(finding) else Basis(fragments, len(finding.steps), _versions(verdict))


def disproved(
    run: Trajectory, bases: Mapping[str, Basis], verdict: Verdict, recheck: Callable[[int], Verdict | None]
) -> list[Finding]:
    """Each as it was last found. `recheck` gives the present verdict on that many of the run's first fragments."""
    if run.structural_gaps or verdict.omitted_findings:
        return []
    present, recheck, found = {finding.identity for finding in verdict.findings}, cache(recheck), []
    for identity, basis in bases.items():
        if identity in present or basis.versions != _versions(verdict) or not (earlier := recheck(basis.fragments)):
            continue
        old = next((finding for finding in earlier.findings if finding.identity == identity), None)
        if old is None or basis_of(old, earlier, basis.fragments) != basis:
            continue
        if not any(_upholds(new, old) for new in verdict.findings):
            found.append(old)
    return found


def _upholds(new: Finding, old: Finding) -> bool:
    """Whether `new` leaves the same fault undecided, or finds it at a level that is no lower."""
    # Late spans may name an agent or a tool that had no name.
    names = ((new.agent, old.agent), (new.tool, old.tool))
    if new.check != old.check or any(ours and theirs and ours != theirs for ours, theirs in names):
        return False
    if _is_undecided(new):
        return True
    return new.about == old.about and _RANK[new.shadow or new.level] >= _RANK[old.shadow or old.level]


def _is_undecided(finding: Finding) -> bool:
    # A check that only warns reports its own exception as a warning.
    return (finding.shadow or finding.level) == "unknown" or finding.about == "raised"


def _versions(verdict: Verdict) -> str:
    return f"{verdict.versions.policy or ''} {verdict.versions.goldens or ''}"
