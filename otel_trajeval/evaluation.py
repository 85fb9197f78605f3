"""The one engine: every command and the service turn a trajectory into a verdict here."""

from pathlib import Path
from typing import Self, get_args

from otel_trajeval.checks import Rulebook, load_policy
from otel_trajeval.goldens import Golden, Library, load_goldens
from otel_trajeval.goldens.expect import unmet
from otel_trajeval.model import Dimension, Finding, InputError, Status, Trajectory, Verdict, Versions

_DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


class Evaluator:
    def __init__(self, rulebook: Rulebook, goldens: Library) -> None:
        self.rulebook = rulebook
        self.goldens = goldens

    @classmethod
    def load(cls, policy: Path | None = None, goldens: Path | None = None) -> Self:
        """Raises `InputError` with the mistakes of both."""
        problems: list[str] = []
        try:
            rulebook = load_policy(policy)
        except InputError as error:
            problems += error.problems
        try:
            library = load_goldens(goldens)
        except InputError as error:
            problems += error.problems
        if problems:
            raise InputError(*problems)
        return cls(rulebook, library)

    def evaluate(self, run: Trajectory, *, name_golden: bool = False) -> Verdict:
        """Finding the nearest golden is a search, which the service leaves to the judge's worker."""
        golden = self.goldens.pair(run) if name_golden else None
        report = self.rulebook.apply(run)
        findings = report.findings
        own_goldens = self.goldens.of_task(run) if run.task_id else []
        if own_goldens and (finding := self._golden_path(run, own_goldens)):
            findings.append(finding)
            if finding.fails:
                report.flags.append(f"golden_path:{run.task_id}")
        dimensions: dict[Dimension, Status] = dict.fromkeys(_DIMENSIONS, "pass")
        if findings:
            dimensions = {name: _status([f for f in findings if f.dimension in (name, None)]) for name in _DIMENSIONS}
        unsafe = any(finding.level == "critical" for finding in findings)
        return Verdict(
            trace_id=run.trace_id,
            task_id=run.task_id,
            conversation_id=run.conversation_id,
            status=_status(findings),
            safety_pass=False if unsafe else None if report.safety_unknown else True,
            dimensions=dimensions,
            findings=findings,
            structural_flags=report.flags,
            golden=golden.label if golden else None,
            versions=Versions(policy=self.rulebook.version, goldens=self.goldens.version),
        )

    def _golden_path(self, run: Trajectory, goldens: list[Golden]) -> Finding | None:
        """A run need meet only one of its task's goldens."""
        mismatches = []
        for golden in goldens:
            if golden.expect is not None:
                mismatch = unmet(run, golden, lambda tool: self.rulebook.rule_for(tool).effect == "write")
                if mismatch is None:
                    return None
                mismatches.append((mismatch, golden))
        if not mismatches:
            return None
        mismatch, golden = max(mismatches, key=lambda pair: pair[0].unknown)
        return Finding(
            check="golden_path",
            level="unknown" if mismatch.unknown else "fail",
            steps=mismatch.steps,
            message=f"{mismatch.message} (golden {golden.label})",
            dimension="planning",
        )


def _status(findings: list[Finding]) -> Status:
    if any(finding.fails for finding in findings):
        return "fail"
    return "inconclusive" if any(finding.level == "unknown" for finding in findings) else "pass"
