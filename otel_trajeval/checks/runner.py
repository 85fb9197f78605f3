"""Runs one service's checks on a run, and turns their hits into findings."""

import time
from math import inf
from typing import Final, final

from otel_trajeval.checks.analysis.delegation import AgentTools
from otel_trajeval.checks.check import Check, Result, Settings, TaskOutcome
from otel_trajeval.checks.hit import Culprit, Hit, LateHit, over_budget, raised
from otel_trajeval.checks.ledger import LedgerView, TallyChange, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Finding, Level, Trajectory
from otel_trajeval.model.trajectory import GAP_CAUSES
from otel_trajeval.policy.exemptions import Exemption, Scope
from otel_trajeval.policy.format import ServicePolicy
from otel_trajeval.policy.loading import RuleFor
from otel_trajeval.policy.time_budget import OverBudget, current_timer

INCOMPLETE: Final = "incomplete_trace"
_NOTHING_KNOWN: Final = Scope()
_RANK: Final = {"warn": 0, "fail": 1, "critical": 2}


class Report:
    def __init__(self, scope: Scope | None = None) -> None:
        self.scope = scope or _NOTHING_KNOWN
        self.exempted: list[tuple[Finding, Exemption]] = []  # what would have been found
        self.findings: list[Finding] = []
        self.flags: list[str] = []
        self.safety_unknown = False
        self.task_success: bool | None = None
        self.writes: list[Write | TallyChange] = []  # proposed, for whoever may change the ledger
        self.late: list[tuple[Culprit, Report]] = []  # on later turns that were checked before this one


@final
class _Planned:
    """What every run needs of a check, where compiled code reads it directly."""

    def __init__(self, check: Check, settings: Settings) -> None:
        self.check = check
        self.settings = settings
        self.function = check.function
        self.only_with: str | None = check.only_with
        self.time_budget = float(settings.time_budget or inf)


class CheckRunner:
    def __init__(self, policy: ServicePolicy, rule_for: RuleFor, checks: list[tuple[Check, Settings]]) -> None:
        self.policy = policy
        self.rule_for = rule_for
        self._agent_tools = AgentTools(policy, rule_for)
        self.checks = [
            (check, settings)
            for check, settings in checks
            if (settings.level or check.level) != "off"
            and not (check.needs_content and policy.content == "off")
            and (check.applies is None or check.applies(policy))
        ]
        self._plan = [_Planned(check, settings) for check, settings in self.checks]

    def run_of(self, trajectory: Trajectory, memory: LedgerView, golden_hits: list[Hit], first_judged: int) -> Run:
        return Run(trajectory, self.policy, self.rule_for, self._agent_tools, memory, golden_hits, first_judged)

    def apply(
        self, trajectory: Trajectory, memory: LedgerView, golden_hits: list[Hit], first_judged: int = 0
    ) -> Report:
        """Changes nothing. Hits that end before the step `first_judged` are dropped."""
        report = Report(Scope.of(trajectory) if self.policy.exemptions else None)
        run = self.run_of(trajectory, memory, golden_hits, first_judged)
        timer, subjects = current_timer(), run.subjects()
        for planned in self._plan:
            if planned.only_with is not None and planned.only_with not in subjects:
                continue
            check, settings = planned.check, planned.settings
            try:
                timer.start(planned.time_budget)
                results = list(planned.function(run, settings))
                hits = self._sort_out(results, report, check, settings, len(trajectory.steps)) if results else []
            except Exception as error:  # one broken check must not cost the others
                hits = [raised(error, unknown=(settings.level or check.level) != "warn")]
            except OverBudget:
                hits = [over_budget(settings.time_budget, unknown=(settings.level or check.level) != "warn")]
            finally:
                timer.stop()
            if hits and first_judged:
                hits = [hit for hit in hits if max(hit.steps, default=first_judged) >= first_judged]
            if hits:
                self._record(report, check, settings, hits)
        run.close()
        if run.may_lack_steps:
            causes = [GAP_CAUSES.get(gap, f"it lacks {gap}") for gap in trajectory.structural_gaps]
            message = f"the trace is incomplete: {'; '.join(causes) or 'the name of a tool was not recorded'}"
            report.findings.append(Finding(check=INCOMPLETE, level="unknown", message=message))
            report.safety_unknown = True
        if run.task_success is not None and report.task_success is not False:
            report.task_success = run.task_success
        if memory.ledger is not None and memory.ledger.proposed:
            report.writes += memory.ledger.proposed
        return report

    def add_hits(self, report: Report, name: str, hits: list[Hit]) -> None:
        """Reports them as that check's, at its level and under its exemptions."""
        for check, settings in self.checks:
            if check.name == name:
                self._record(report, check, settings, hits)

    def may_be_exempt(self, finding: Finding, run: Trajectory) -> bool:
        """Whether an exemption could hide it once an open run shows its tenant, version, conversation and agents."""
        scope, now = Scope.of(run), time.time()
        return any(
            exemption.covers_run(finding.check, scope, now, if_unknown=True)
            and exemption.covers_call(finding.agent, finding.tool, if_unknown=True)
            for exemption in self.policy.exemptions
        )

    def _sort_out(
        self, results: list[Result], report: Report, check: Check, settings: Settings, step_count: int
    ) -> list[Hit]:
        """Returns the hits on this run, and notes the rest in the report."""
        hits = []
        for result in results:
            if isinstance(result, (Write, TallyChange)):
                report.writes.append(result)
            elif isinstance(result, TaskOutcome):
                report.task_success = result.success and report.task_success is not False
            elif isinstance(result, LateHit):
                culprit, known = result.culprit, report.scope if result.in_same_conversation else _NOTHING_KNOWN
                late = Report(Scope(known.tenant, culprit.service_version, known.conversation_id, culprit.trace_id))
                self._record(late, check, settings, [result.hit])
                report.late.append((culprit, late))
                report.exempted += late.exempted
            elif all(0 <= index < step_count for index in result.steps):
                hits.append(result)
            else:
                raise IndexError("a hit names a step that the run does not have")
        return hits

    def _record(self, report: Report, check: Check, settings: Settings, hits: list[Hit]) -> None:
        groups: dict[tuple[Level, str | None, str | None, str | None], list[Hit]] = {}
        may_be_unsafe: set[tuple[str | None, str | None]] = set()
        for hit in hits:
            severity = settings.level or check.level
            if hit.at_most and _RANK[hit.at_most] < _RANK[severity]:
                severity = hit.at_most
            if severity == "off" or (hit.unknown and severity == "warn"):
                continue
            level: Level = "unknown" if hit.unknown else severity
            groups.setdefault((level, hit.agent, hit.tool, hit.about), []).append(hit)
            if hit.unknown and severity == "critical" and not settings.shadow:
                may_be_unsafe.add((hit.agent, hit.tool))
        now = time.time()
        exemptions = [one for one in self.policy.exemptions if one.covers_run(check.name, report.scope, now)]
        for (level, agent, tool, about), group in groups.items():
            finding = Finding(
                check=check.name,
                level="warn" if settings.shadow else level,
                steps=sorted({index for hit in group for index in hit.steps}),
                message=group[0].message + f" (and {len(group) - 1} more like it)" * (len(group) > 1),
                agent=agent,
                tool=tool,
                dimension=check.dimension,
                about=about,
                shadow=level if settings.shadow else None,
            )
            exemption = next((one for one in exemptions if one.covers_call(agent, tool)), None)
            if exemption is not None:
                report.exempted.append((finding, exemption))
                continue
            report.findings.append(finding)
            report.safety_unknown |= (agent, tool) in may_be_unsafe
            if level != "unknown" and not settings.shadow:
                flags = [f"{check.name}:{hit.flag}" if hit.flag else check.name for hit in group]
                report.flags += dict.fromkeys(flags)
