"""A policy made ready to apply."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.checks.check import Check, Hit, Settings
from otel_trajeval.checks.globs import by_specificity
from otel_trajeval.checks.policy import Policy, ToolRule
from otel_trajeval.checks.run import Run
from otel_trajeval.documents import Checker, Document, read_document
from otel_trajeval.model import Finding, Gap, Level, Trajectory
from otel_trajeval.model.content import canonical

INCOMPLETE = "incomplete_trace"
_GAP_WORDS: dict[str, str] = {
    Gap.MISSING_PARENT: "a span's parent never arrived",
    Gap.BROKEN_TREE: "its spans' parents form a cycle",
    Gap.CUT: "it was closed at a limit",
    Gap.TOOL_CALLS: "a model asked for tools, and no span or message shows the calls",
}


class Report(msgspec.Struct):
    findings: list[Finding] = []
    flags: list[str] = []
    safety_unknown: bool = False


class Rulebook:
    def __init__(self, document: Document) -> None:
        """Raises `InputError` with every mistake in the policy."""
        checker = Checker(document)
        self.policy = checker.convert(document.data, Policy) or Policy()
        self._checks = _configure(self.policy.checks, checker)
        checker.finish()
        self.version = hashlib.sha256(canonical(document.data)).hexdigest()[:12]
        self.is_empty = not document.data
        self.rule_for = lru_cache(4096)(self._rule_for)

    @property
    def critical_checks(self) -> list[str]:
        return [check.name for check, settings in self._checks if (settings.level or check.level) == "critical"]

    def apply(self, trajectory: Trajectory) -> Report:
        report = Report()
        run = Run(trajectory, self.policy, self.rule_for)
        for check, settings in self._checks:
            for hit in check.function(run, settings):
                _record(report, check, settings, hit)
        causes = [_GAP_WORDS.get(gap, f"it lacks {gap}") for gap in trajectory.structural_gaps]
        if any(call.step.name is None for call in run.calls):
            causes.append("a tool's name was not recorded")
        if causes:
            message = f"the trace is incomplete: {'; '.join(causes)}"
            report.findings.append(Finding(check=INCOMPLETE, level="unknown", message=message))
            report.safety_unknown = True
        return report

    def _rule_for(self, tool: str | None) -> ToolRule:
        patterns = by_specificity(tool, self.policy.tools) if tool else []
        return self.policy.tools[patterns[-1]] if patterns else ToolRule()


def load_policy(path: Path | None) -> Rulebook:
    return Rulebook(Document("the default policy", {}) if path is None else read_document(path))


def _configure(entries: dict[str, Any], checker: Checker) -> list[tuple[Check, Settings]]:
    catalogue = all_checks()
    for name in entries.keys() - catalogue.keys():
        checker.report_unknown(("checks", name), "check", name, catalogue)
    configured = []
    for name, check in catalogue.items():
        entry = entries.get(name)
        entry = entry if entry is None or isinstance(entry, dict) else {"level": entry}
        settings = checker.convert(entry, check.settings, ("checks", name))
        if settings is not None and (settings.level or check.level) != "off":
            configured.append((check, settings))
    return configured


def _record(report: Report, check: Check, settings: Settings, hit: Hit) -> None:
    severity = "warn" if hit.mild else settings.level or check.level
    if severity == "off" or (hit.unknown and severity == "warn"):
        return
    level: Level = "unknown" if hit.unknown else severity
    report.findings.append(
        Finding(
            check=check.name,
            level=level,
            steps=hit.steps,
            message=hit.message,
            agent=hit.agent,
            tool=hit.tool,
            dimension=check.dimension,
        )
    )
    if hit.unknown:
        report.safety_unknown |= severity == "critical"
    else:
        report.flags.append(f"{check.name}:{hit.flag}" if hit.flag else check.name)
