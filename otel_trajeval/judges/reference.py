"""Scores by arithmetic, with no model. `docs/judges.md` gives the formulas."""

from rapidfuzz.distance import Levenshtein

from otel_trajeval.goldens.paths import both_signatures, share, step_counts
from otel_trajeval.judges.judge import Case, Judgement, Score, Scores
from otel_trajeval.model import Finding

_SCORES: tuple[Score, ...] = (1, 2, 3, 4, 5)
_PENALTY = {"critical": 4, "fail": 2, "warn": 1, "unknown": 0}
_ECONOMY_CHECKS = ("budget_exceeded", "context_growth")


class ReferenceJudge:
    name = "reference"
    rubric = "reference-2"
    prompt: str | None = None

    async def judge(self, case: Case) -> Judgement:
        run, verdict, golden = case.run, case.verdict, case.golden
        shares = dict.fromkeys(("efficiency", "correctness", "economy"), 1.0)
        notes = ["No golden, so scored from the findings."]
        if golden is not None:
            ours, theirs = both_signatures(run, golden)
            taken, needed = step_counts(run, golden)
            shares["efficiency"] = share(needed, taken)
            shares["correctness"] = Levenshtein.normalized_similarity(ours, theirs)
            notes = [
                f"Beside golden {golden.label}: {taken} steps against {needed};",
                f"edit distance {Levenshtein.distance(ours, theirs)}.",
            ]
            shares["economy"] = shares["efficiency"]
            if golden.total_tokens and run.total_tokens:
                shares["economy"] = share(golden.total_tokens, run.total_tokens)
                notes.append(f"{run.total_tokens:,} tokens against {golden.total_tokens:,}.")
        ceilings = dict.fromkeys(shares, 5)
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


def _axis_of(finding: Finding) -> str:
    if finding.check in _ECONOMY_CHECKS:
        return "economy"
    wasteful = finding.dimension in ("planning", "recovery") and finding.level != "critical"
    return "efficiency" if wasteful and finding.check != "golden_path" else "correctness"
