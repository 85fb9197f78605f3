"""Loads a policy, and gives each service its runner."""

import hashlib
import logging
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.rules import as_check
from otel_trajeval.checks.runner import INCOMPLETE, CheckRunner
from otel_trajeval.documents import Checker, Document, Place, read_document
from otel_trajeval.model.content import canonical
from otel_trajeval.model.evidence import Fact
from otel_trajeval.policy.format import PolicyFile, ServicePolicy
from otel_trajeval.policy.globs import by_specificity, matches

log = logging.getLogger(__name__)


class PolicySet:
    def __init__(self, document: Document) -> None:
        """Raises `InputError` with every mistake in the policy."""
        checker = Checker(document)
        self.policy = policy = checker.convert(document.data, PolicyFile) or PolicyFile()
        _validate(policy, policy, (), checker)
        for pattern, override in policy.services.items():
            _validate(override, policy, ("services", pattern), checker)
        for fact in policy.attributes:
            if fact not in get_args(Fact) and not fact.startswith("state."):
                checker.report_unknown(("attributes", fact), "fact", fact, get_args(Fact))
        checker.finish()
        self._document = document
        self.version = hashlib.sha256(canonical(document.data)).hexdigest()[:12]
        self.is_empty = not document.data
        self.for_service = lru_cache(1024)(self._for_service)
        self._runner = lru_cache(None)(self._merge)

    @property
    def critical_checks(self) -> list[str]:
        runners = [self._runner(()), *(self._runner((pattern,)) for pattern in self.policy.services)]
        checks = (pair for runner in runners for pair in runner.checks)
        return sorted({check.name for check, settings in checks if (settings.level or check.level) == "critical"})

    def _for_service(self, service: str | None) -> CheckRunner:
        return self._runner(tuple(by_specificity(service, self.policy.services)) if service else ())

    def _merge(self, patterns: tuple[str, ...]) -> CheckRunner:
        data = {key: value for key, value in self._document.data.items() if key not in ("services", "attributes")}
        data["checks"] = _spelt_out(data.get("checks"))
        for pattern in patterns:
            override = self._document.data["services"][pattern] or {}
            data = _overlaid(data, {**override, "checks": _spelt_out(override.get("checks"))})
        checker = Checker(Document(self._document.source, data))
        terms = (checker.convert(data, ServicePolicy) if patterns else self.policy) or ServicePolicy()
        return CheckRunner(terms, data.get("tools") or {}, _configured(terms, terms, (), checker))


def load_policy(path: Path | None) -> PolicySet:
    document = Document("the default policy", {}) if path is None else read_document(path)
    if path and document.node is None:
        log.warning("%s is empty, so only the checks that need no policy run; write {} if that is meant", path)
    return PolicySet(document)


def _spelt_out(checks: dict[str, Any] | None) -> dict[str, Any]:
    """`name: warn` is short for `name: {level: warn}`."""
    entries = (checks or {}).items()
    return {
        name: {} if entry is None else entry if isinstance(entry, dict) else {"level": entry} for name, entry in entries
    }


def _overlaid(base: Any, override: Any, key: str = "") -> Any:
    """Mappings merge and lists replace. But an override adds to the rules and exemptions, and a schema is one value."""
    if isinstance(base, dict) and isinstance(override, dict) and key != "schema":
        return base | {name: _overlaid(base.get(name), value, name) for name, value in override.items()}
    if key in ("rules", "exemptions") and isinstance(base, list) and isinstance(override, list):
        return base + override
    return base if override is None else override


def _configured(
    terms: ServicePolicy, whole: ServicePolicy, place: Place, checker: Checker
) -> list[tuple[Check, Settings]]:
    rules = {rule.name: rule for rule in (*whole.rules, *terms.rules)}
    checks = all_checks() | {name: as_check(rule) for name, rule in rules.items()}
    entries = _spelt_out(terms.checks)
    for name in entries:
        if name not in checks:
            checker.report_unknown((*place, "checks", name), "check", name, checks)
    configured = []
    for name, check in checks.items():
        entry = {"shadow": name in rules and rules[name].shadow, **entries.get(name, {})}
        if settings := checker.convert(entry, check.settings, (*place, "checks", name)):
            configured.append((check, settings))
    return configured


def _validate(terms: ServicePolicy, whole: PolicyFile, place: Place, checker: Checker) -> None:
    """What the types alone cannot tell."""
    names = [check.name for check, _ in _configured(terms, whole, place, checker)]
    taken = {*all_checks(), INCOMPLETE, "judge", "trajectory", "efficiency", "correctness", "economy"}
    for index, rule in enumerate(terms.rules):
        if rule.name in taken:
            checker.report((*place, "rules", index), f"the name {rule.name!r} is taken by a check or another rule")
        taken.add(rule.name)
    for task, expression in terms.postconditions.items():
        if expression.reads("step"):
            checker.report((*place, "postconditions", task), "a postcondition is about the run, and has no step")
    for index, exemption in enumerate(terms.exemptions):
        if not any(matches(name, [exemption.check]) for name in (*names, *all_checks())):
            checker.report_unknown((*place, "exemptions", index, "check"), "check", exemption.check, names)
        elif exemption.until < datetime.now(UTC).date():
            log.warning("%s", checker.document.problem((*place, "exemptions", index), f"expired on {exemption.until}"))
    budgets = (terms.budgets, *terms.budgets.agents.values())
    if any(limits.cost is not None for limits in budgets) and not (terms.prices or whole.prices):
        checker.report((*place, "budgets"), "a cost budget needs a `prices` section")
