"""The policy as it stands for one service, ready to apply."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Final

from msgspec.structs import replace

from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.ledger import Memory
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Finding, Gap, Level, Trajectory
from otel_trajeval.policy.format import ServicePolicy, ToolRule
from otel_trajeval.policy.globs import by_specificity, matches

INCOMPLETE: Final = "incomplete_trace"
_GAP_WORDS: Final[dict[str, str]] = {
    Gap.MISSING_PARENT: "a span's parent never arrived",
    Gap.BROKEN_TREE: "its spans' parents form a cycle",
    Gap.CUT: "it was closed at a limit",
    Gap.TOOL_CALLS: "a model asked for tools, and no span or message shows the calls",
}
_RANK: Final = {"warn": 0, "fail": 1, "critical": 2}


class Report:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.flags: list[str] = []
        self.safety_unknown = False
        self.task_success: bool | None = None


class CheckRunner:
    def __init__(self, terms: ServicePolicy, tool_keys: dict[str, Any], checks: list[tuple[Check, Settings]]) -> None:
        """`tool_keys` has the keys that the file sets for each entry of `tools`."""
        self.terms = terms
        self._tool_keys = tool_keys
        self.checks = [
            (check, settings)
            for check, settings in checks
            if (settings.level or check.level) != "off"
            and not (check.needs_content and terms.content == "off")
            and (check.applies is None or check.applies(terms))
        ]
        self.rule_for: Callable[[str | None], ToolRule] = lru_cache(4096)(self._rule_for)

    def apply(
        self, trajectory: Trajectory, memory: Memory, golden_hits: Callable[[Run], Iterable[Hit]] | None = None
    ) -> Report:
        report = Report()
        run = Run(trajectory, self.terms, self.rule_for, memory, golden_hits)
        for check, settings in self.checks:
            try:
                hits = list(check.function(run, settings))
                if hits and not all(0 <= index < len(trajectory.steps) for hit in hits for index in hit.steps):
                    raise IndexError("a hit names a step that the run does not have")
            except Exception as error:  # one broken check must not cost the others
                # Not the error's text, which may quote the run.
                is_warning = (settings.level or check.level) == "warn"
                hits = [Hit(f"the check raised {type(error).__name__}", unknown=not is_warning, about="raised")]
            if hits:
                self._record(report, check, settings, hits)
        if run.may_lack_steps:
            causes = [_GAP_WORDS.get(gap, f"it lacks {gap}") for gap in trajectory.structural_gaps]
            message = f"the trace is incomplete: {'; '.join(causes) or 'the name of a tool was not recorded'}"
            report.findings.append(Finding(check=INCOMPLETE, level="unknown", message=message))
            report.safety_unknown = True
        report.task_success = run.task_success
        return report

    def _rule_for(self, tool: str | None) -> ToolRule:
        """Every matching entry counts, and the more specific has the last word on each key."""
        rule = ToolRule()
        for pattern in by_specificity(tool, self.terms.tools) if tool else ():
            entry = self.terms.tools[pattern]
            rule = replace(rule, **{key: getattr(entry, key) for key in self._tool_keys.get(pattern) or ()})
        return rule

    def _record(self, report: Report, check: Check, settings: Settings, hits: list[Hit]) -> None:
        groups: dict[tuple[Level, str | None, str | None, str | None], list[Hit]] = {}
        for hit in hits:
            severity = settings.level or check.level
            if hit.at_most and _RANK[hit.at_most] < _RANK[severity]:
                severity = hit.at_most
            if severity == "off" or (hit.unknown and severity == "warn") or self._is_exempt(check.name, hit):
                continue
            level: Level = "unknown" if hit.unknown else severity
            groups.setdefault((level, hit.agent, hit.tool, hit.about), []).append(hit)
            report.safety_unknown |= hit.unknown and severity == "critical" and not settings.shadow
        for (level, agent, tool, about), group in groups.items():
            report.findings.append(
                Finding(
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
            )
            if level != "unknown" and not settings.shadow:
                flags = [f"{check.name}:{hit.flag}" if hit.flag else check.name for hit in group]
                report.flags += dict.fromkeys(flags)

    def _is_exempt(self, check: str, hit: Hit) -> bool:
        return any(
            matches(check, [exemption.check])
            and all(
                pattern is None or (name is not None and matches(name, [pattern]))
                for name, pattern in ((hit.agent, exemption.agent), (hit.tool, exemption.tool))
            )
            and datetime.now(UTC).date() <= exemption.until
            for exemption in self.terms.exemptions
        )
