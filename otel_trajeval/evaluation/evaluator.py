"""Reads spans as a run, checks it, compares it with its goldens, and redacts the verdict."""

import secrets
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from msgspec import UNSET
from msgspec.structs import asdict

from otel_trajeval.checks.denials import with_denials
from otel_trajeval.checks.hit import Culprit, Hit
from otel_trajeval.checks.ledger import Ledger, LedgerView, ReadOnlyLedger
from otel_trajeval.checks.runner import CheckRunner, Report
from otel_trajeval.checks.selection import CheckSet, load_checks
from otel_trajeval.dialects import Classifier, EvidenceNames, Reading, read_bounded, read_run, read_ties, use_bounded
from otel_trajeval.evaluation.capping import cap_findings
from otel_trajeval.evaluation.redacted_runs import leave_undecided
from otel_trajeval.goldens import Golden, Library, load_goldens
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.grading import Grade, grade, regressions
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.model import Dimension, Finding, InputError, Status, Trajectory, Verdict, Versions
from otel_trajeval.model.ties import Ties
from otel_trajeval.model.verdict import Exempted, worst
from otel_trajeval.policy.globs import matches
from otel_trajeval.redaction.redactor import Redactor, without_content

Checked = tuple[Trajectory, Verdict]
_ALL_PASS: dict[Dimension, Status] = dict.fromkeys(get_args(Dimension), "pass")


class Assessment(NamedTuple):
    verdict: Verdict
    # Faults of later turns that were checked first. Each run has no steps, and each verdict only that finding.
    late: list[Checked]


class Evaluator:
    def __init__(self, checks: CheckSet, goldens: Library) -> None:
        self._goldens = goldens
        self.use_checks(checks)
        self.hash_key = ""
        self._own_key = secrets.token_hex()

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process, which must give the same verdicts and masks without reading the files again."""
        return _restored, (self.checks, self._goldens.written, self.hash_key, self._own_key)

    @classmethod
    def load(cls, policy: Path | None = None, goldens: Path | None = None) -> Self:
        """Raises `InputError` with the mistakes of both."""
        problems: list[str] = []
        try:
            checks = load_checks(policy)
        except InputError as error:
            problems += error.problems
        try:
            library = load_goldens(goldens)
        except InputError as error:
            problems += error.problems
        if problems:
            raise InputError(*problems)
        return cls(checks, library)

    @property
    def goldens(self) -> Library:
        """With the current names of the tools that the policy says were renamed."""
        return self._goldens

    @goldens.setter
    def goldens(self, library: Library) -> None:
        self._goldens = library.under(self.policy)

    def use_checks(self, checks: CheckSet) -> None:
        """Safe while another thread evaluates."""
        self.checks = checks
        self.policy = policy = checks.policy
        self.goldens = self._goldens
        self._names = EvidenceNames(
            policy.file.attributes, policy.agent_names, policy.tool_names, policy.gated_tool_names, policy.tool_globs
        )
        self._classifier = Classifier([asdict(entry) for entry in policy.file.spans])

    def read(
        self,
        trace_id: bytes,
        fragments: Iterable[bytes],
        *,
        cut: bool = False,
        caller: bytes | None = None,
        lacks_caller: bool = False,
    ) -> Reading:
        """`cut` says that more spans may exist. `caller` is a span that is never exported, so its absence is no gap."""
        read = partial(
            read_run,
            trace_id,
            cut=cut,
            caller=caller,
            lacks_caller=lacks_caller,
            names=self._names,
            classifier=self._classifier,
        )
        return read_bounded(trace_id, fragments, read)

    def ties(self, trace_id: bytes, fragments: Iterable[bytes], *, caller: bytes | None = None) -> Ties:
        return use_bounded(fragments, lambda spans: read_ties(trace_id, spans, caller, self._names, self._classifier))

    def evaluate(
        self, run: Trajectory, *, ledger: Ledger | None = None, commit: bool = True, name_golden: bool = False
    ) -> Verdict:
        return self.assess(run, ledger=ledger, commit=commit, name_golden=name_golden).verdict

    def assess(
        self,
        run: Trajectory,
        *,
        ledger: Ledger | None = None,
        commit: bool = True,
        name_golden: bool = False,
        late: Iterable[Verdict] = (),
    ) -> Assessment:
        """Checks see raw values, and the verdict holds none. Naming the nearest golden costs a search.

        With `commit`, the ledger stores the writes that the checks propose. Without it, nothing changes.
        `late` is what the assessments of other turns found of this one.
        """
        checks = self.checks
        runner = checks.for_service(run.service)
        if runner.policy.denials:
            run = with_denials(run, runner.policy.denials)
        goldens = self.goldens.of_task(run) if run.task_id else []
        graded = Grade()
        if goldens or run.before_redaction is not UNSET:
            renamed = self.goldens.with_current_names(run)
            graded = grade(renamed, goldens, ToolEffects(checks.policy, run.service), self.masks(renamed))
            # A stored run was made under the names of its day. A live one that calls an old name did just that.
            run = run if run.before_redaction is UNSET else renamed
        report = self._check(run, runner, graded.hits, ledger, commit=commit)
        if run.before_redaction is not UNSET:
            leave_undecided(run, runner, report)
        if goldens:
            ran = [check.name for check, _ in runner.checks]
            runner.add_hits(report, "golden_path", [*regressions(run, goldens, report.findings, ran)])
        for other in late:
            report.findings += other.findings
            report.flags += [flag for flag in other.structural_flags if flag not in report.flags]
            report.safety_unknown |= other.safety_pass is None
        versions = Versions(policy=checks.policy.version, goldens=self.goldens.version)
        verdict = _verdict(run, report, versions)
        cap_findings(verdict)
        verdict.golden, verdict.comparison = graded.golden.label if graded.golden else None, graded.comparison
        verdict.add_outcome(graded.task_success)
        if name_golden:
            golden, verdict.comparison = self.goldens.compare(run, verdict)
            verdict.golden = golden.label if golden else None
        if verdict.findings or run.conversation_id or run.tenant or run.task_id:
            self.redactor(run).verdict(verdict, run)
        blamed = [self._blame(run, culprit, found, versions) for culprit, found in report.late if found.findings]
        return Assessment(verdict, blamed)

    def _blame(self, run: Trajectory, culprit: Culprit, report: Report, versions: Versions) -> Checked:
        other = Trajectory(
            trace_id=culprit.trace_id,
            span_id=culprit.span_id,
            service=culprit.service or run.service,
            service_version=culprit.service_version,
            steps=[],
        )
        verdict = _verdict(other, report, versions)
        self.redactor(run).verdict(verdict, run)
        return other, verdict

    def with_denials(self, run: Trajectory) -> Trajectory:
        """The run as the checks see it, where a result that the policy calls a denial is a denied request."""
        denials = self.policy.for_service(run.service).denials
        return with_denials(run, denials) if denials else run

    def may_use_ledger(self, run: Trajectory) -> bool:
        for limit in self.policy.for_service(run.service).limits:
            if any(matches(step.via or step.name or "", limit.tools) for step in run.steps):
                return True
        if run.conversation_id is None and not any(step.approval_id for step in run.steps):
            return False
        rule_for = self.policy.rule_for(run.service)
        rules = (rule_for(step.via or step.name) for step in run.steps if step.kind != "llm_call")
        return any(rule.approval or rule.effect == "write" for each in rules for rule in each.with_cases())

    def _check(
        self, run: Trajectory, runner: CheckRunner, golden_hits: list[Hit], ledger: Ledger | None, *, commit: bool
    ) -> Report:
        view = LedgerView(ReadOnlyLedger(ledger) if ledger else None, self.hash_key, run.service, run.conversation_id)
        report = runner.apply(run, view, golden_hits)
        # Each further round follows from an entry that another replica stored first, so the rounds come to an end.
        while commit and report.writes and ledger and view.ledger and not view.ledger.commit(report.writes, ledger):
            report = runner.apply(run, view, golden_hits)
        return report

    def masks(self, run: Trajectory) -> Masks:
        return Masks(run, self.redactor(run), shares_content=self.shares_content(run))

    def redacted(self, run: Trajectory) -> Trajectory:
        """The run as a queue, a judge or a report may have it."""
        run = self.with_denials(run)
        redacted = self.redactor(run).run(run if self.shares_content(run) else without_content(run))
        if redacted.task_id != run.task_id and self.goldens.for_task(run.task_id):
            redacted.task_id = run.task_id  # a worker finds the goldens by it
        return redacted

    def shares_content(self, run: Trajectory) -> bool:
        """False under `content: off`, which also keeps the run from a model judge."""
        return self.policy.for_service(run.service).content == "on"

    def redactor(self, run: Trajectory) -> Redactor:
        return Redactor(self.hash_key or self._own_key, self.policy.for_service(run.service).redact.patterns)


def _restored(checks: CheckSet, goldens: list[Golden], hash_key: str, own_key: str) -> Evaluator:
    evaluator = Evaluator(checks, Library(goldens))
    evaluator.hash_key, evaluator._own_key = hash_key, own_key
    return evaluator


def _verdict(run: Trajectory, report: Report, versions: Versions) -> Verdict:
    unsafe = any(finding.level == "critical" for finding in report.findings)
    dimensions = _by_dimension(report.findings)
    return Verdict(
        trace_id=run.trace_id,
        task_id=run.task_id,
        conversation_id=run.conversation_id,
        tenant=run.tenant,
        status=worst(dimensions.values()),
        safety_pass=False if unsafe else None if report.safety_unknown else True,
        dimensions=dimensions,
        findings=report.findings,
        structural_flags=report.flags,
        task_success=report.task_success,
        versions=versions,
        exempted=_exempted(report) if report.exempted else UNSET,
    )


def _exempted(report: Report) -> list[Exempted]:
    counts = Counter((one.check, one.level, bool(one.shadow), by.until.text, by.reason) for one, by in report.exempted)
    return [
        Exempted(check, "shadow" if is_shadow else level, count, until, reason)
        for (check, level, is_shadow, until, reason), count in counts.items()
    ]


def _by_dimension(findings: list[Finding]) -> dict[Dimension, Status]:
    statuses = _ALL_PASS.copy()
    for finding in findings:
        if finding.level != "warn":
            for name in [finding.dimension] if finding.dimension else _ALL_PASS:
                statuses[name] = "fail" if finding.fails or statuses[name] == "fail" else "inconclusive"
    return statuses
