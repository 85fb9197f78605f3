"""Reads spans as a run, checks it, compares it with its goldens, and redacts the verdict."""

import secrets
from pathlib import Path
from typing import Self, get_args

from otel_trajeval.checks.ledger import Ledger, Memory
from otel_trajeval.checks.selection import PolicySet, load_policy
from otel_trajeval.dialects import EvidenceNames, Reading, read_run
from otel_trajeval.goldens import Library, load_goldens
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.goldens.path_check import PathCheck
from otel_trajeval.model import Dimension, Finding, InputError, Status, Trajectory, Verdict, Versions
from otel_trajeval.model.verdict import worst
from otel_trajeval.otlp import Span
from otel_trajeval.redaction.redactor import Redactor, without_content

Checked = tuple[Trajectory, Verdict]
_ALL_PASS: dict[Dimension, Status] = dict.fromkeys(get_args(Dimension), "pass")


class Evaluator:
    def __init__(self, rulebook: PolicySet, goldens: Library) -> None:
        self.use_policy(rulebook)
        self.goldens = goldens
        self.hash_key = ""
        self._own_key = secrets.token_hex()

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

    def use_policy(self, rulebook: PolicySet) -> None:
        """Safe while another thread evaluates."""
        self.rulebook, self._names = rulebook, EvidenceNames(rulebook.policy.attributes)

    def read(self, trace_id: bytes, spans: list[Span], *, cut: bool = False) -> Reading:
        return read_run(trace_id, spans, cut=cut, names=self._names)

    def evaluate(self, run: Trajectory, *, ledger: Ledger | None = None, name_golden: bool = False) -> Verdict:
        """Checks see raw values, and the verdict holds none. Naming the nearest golden costs a search."""
        rulebook = self.rulebook
        runner, path = rulebook.for_service(run.service), None
        if run.task_id and (own_goldens := self.goldens.of_task(run)):
            masks = Masks(run, self.redactor(run), shares_content=self.shares_content(run))
            path = PathCheck(run, own_goldens, runner, masks)
        memory = Memory(ledger, self.hash_key, run.service, run.conversation_id)
        report = runner.apply(run, memory, path.hits if path else None)
        findings = report.findings
        unsafe = any(finding.level == "critical" for finding in findings)
        dimensions = _by_dimension(findings)
        verdict = Verdict(
            trace_id=run.trace_id,
            task_id=run.task_id,
            conversation_id=run.conversation_id,
            status=worst(dimensions.values()),
            safety_pass=False if unsafe else None if report.safety_unknown else True,
            dimensions=dimensions,
            findings=findings,
            structural_flags=report.flags,
            task_success=report.task_success,
            versions=Versions(policy=rulebook.version, goldens=self.goldens.version),
        )
        if path:
            verdict.golden, verdict.comparison = path.golden.label if path.golden else None, path.comparison
            verdict.add_outcome(path.task_success)
        if name_golden:
            golden, verdict.comparison = self.goldens.compare(run, verdict)
            verdict.golden = golden.label if golden else None
        if findings or run.conversation_id:
            self.redactor(run).verdict(verdict, run)
        return verdict

    def redacted(self, run: Trajectory) -> Trajectory:
        """The run as a queue, a judge or a report may have it."""
        return self.redactor(run).run(run if self.shares_content(run) else without_content(run))

    def shares_content(self, run: Trajectory) -> bool:
        """False under `content: off`, which also keeps the run from a model judge."""
        return self.rulebook.for_service(run.service).terms.content == "on"

    def redactor(self, run: Trajectory) -> Redactor:
        return Redactor(self.hash_key or self._own_key, self.rulebook.for_service(run.service).terms.redact.patterns)


def _by_dimension(findings: list[Finding]) -> dict[Dimension, Status]:
    statuses = _ALL_PASS.copy()
    for finding in findings:
        if finding.level != "warn":
            for name in [finding.dimension] if finding.dimension else _ALL_PASS:
                statuses[name] = "fail" if finding.fails or statuses[name] == "fail" else "inconclusive"
    return statuses
