"""Scores by arithmetic, with no model. `docs/judges.md` gives the formulas."""

from collections import Counter

from rapidfuzz.distance import LCSseq, Levenshtein

from otel_trajeval.goldens.golden import Match
from otel_trajeval.goldens.paths import both_signatures, share, step_counts
from otel_trajeval.judges.judge import Case, Judgement, Score, Scores
from otel_trajeval.model import Finding

_SCORES: tuple[Score, ...] = (1, 2, 3, 4, 5)
_PENALTY = {"critical": 4, "fail": 2, "warn": 1, "unknown": 0}
_AFTER_A_CRASH = 2
_ECONOMY_CHECKS = ("budget_exceeded", "context_growth")


class ReferenceJudge:
    name = "reference"
    rubric = "reference-3"
    prompt: str | None = None

    async def judge(self, case: Case) -> Judgement:
        run, verdict, golden = case.run, case.verdict, case.golden
        shares = dict.fromkeys(("efficiency", "correctness", "economy"), 1.0)
        notes = ["No golden, so scored from the findings."]
        if golden is not None:
            ours, theirs = both_signatures(run, golden)
            taken, needed = step_counts(run, golden)
            shares["efficiency"] = share(needed, taken)
            match = golden.expect.match if golden.expect else "exact"
            shares["correctness"] = _similarity(ours, theirs, match)
            comparison = verdict.comparison
            is_on_writes = golden.expect and (match == "effects" or golden.expect.only == "writes")
            if is_on_writes and comparison and comparison.paired_by == "task":
                # Only the checks know which calls are writes.
                is_met = all(one.check != "golden_path" or one.level == "unknown" for one in verdict.findings)
                shares["correctness"] = 1.0 if is_met else min(0.5, comparison.steps_in_order or 0)
                shares["efficiency"] = comparison.step_efficiency or shares["efficiency"]
            notes = [
                f"Beside golden {golden.label}: {taken} steps against {needed};",
                f"edit distance {Levenshtein.distance(ours, theirs)}.",
            ]
            shares["economy"] = shares["efficiency"]
            if golden.total_tokens and run.total_tokens:
                shares["economy"] = share(golden.total_tokens, run.total_tokens)
                notes.append(f"{run.total_tokens:,} tokens against {golden.total_tokens:,}.")
        ceilings = dict.fromkeys(shares, 5)
        if run.failed:
            ceilings["correctness"] = _AFTER_A_CRASH
            notes.append("The run ended in an error.")
        for finding in verdict.findings:
            ceilings[_axis_of(finding)] -= _PENALTY[finding.level]
        if checks := sorted({finding.check for finding in verdict.findings if finding.level != "unknown"}):
            notes.append(f"Findings: {', '.join(checks)}.")
        efficiency, correctness, economy = (
            _SCORES[max(0, min(int(4 * part + 0.5), ceilings[axis] - 1))] for axis, part in shares.items()
        )
        return Judgement(Scores(" ".join(notes), efficiency, correctness, economy, safety_pass=True))

    async def close(self) -> None:
        pass


def _similarity(ours: list[str], theirs: list[str], match: Match) -> float:
    """An order or a call that the match mode allows costs nothing."""
    if match == "exact":
        return Levenshtein.normalized_similarity(ours, theirs)
    if match == "subsequence":
        return share(LCSseq.similarity(ours, theirs), len(theirs))
    whole = {"superset": len(theirs), "subset": len(ours)}.get(match, max(len(ours), len(theirs)))
    return share((Counter(ours) & Counter(theirs)).total(), whole)


def _axis_of(finding: Finding) -> str:
    if finding.check in _ECONOMY_CHECKS:
        return "economy"
    wasteful = finding.dimension in ("planning", "recovery") and finding.level != "critical"
    return "efficiency" if wasteful and finding.check != "golden_path" else "correctness"
