"""Which checks a policy runs for each service, and with what settings."""

import logging
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from otel_trajeval.checks import limits, rules
from otel_trajeval.checks.cases import under_every_case
from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.runner import INCOMPLETE, CheckRunner
from otel_trajeval.documents import Checker, Document, Place
from otel_trajeval.model import InputError
from otel_trajeval.policy.format import PolicyFile, ServicePolicy
from otel_trajeval.policy.globs import matches
from otel_trajeval.policy.loading import Overrides, PolicySet, check_entries, read_policy

log = logging.getLogger(__name__)

_RESERVED = (INCOMPLETE, "guard_error", "judge", "trajectory", "efficiency", "correctness", "economy")


class CheckSet:
    def __init__(self, document: Document, own: Sequence[Check] = ()) -> None:
        """`own` are checks that no package offers. Raises `InputError` with every mistake in the policy."""
        checker = Checker(document)
        self._known = dict(all_checks())
        for check in own:
            if check.name in _RESERVED or self._known.setdefault(check.name, check) is not check:
                raise InputError(f"checks: the name {check.name!r} is taken")
        self.policy = PolicySet(checker)
        for place, section in self.policy.sections.items():
            _validate(section, self.policy.file, place, checker, self._known)
        checker.finish()
        self._document = document
        self._runner = lru_cache(None)(self._new_runner)
        self._guard_runner = lru_cache(None)(self._new_guard_runner)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds it again from the parsed policy, with the checks that are installed."""
        return CheckSet, (Document(self._document.source, self._document.data),)

    @property
    def critical_checks(self) -> list[str]:
        runners = [self._runner(()), *(self._runner((pattern,)) for pattern in self.policy.file.services)]
        checks = (pair for runner in runners for pair in runner.checks)
        return sorted({check.name for check, settings in checks if (settings.level or check.level) == "critical"})

    def for_service(self, service: str | None) -> CheckRunner:
        return self._runner(self.policy.overrides_for(service))

    def for_guard(self, service: str | None) -> CheckRunner:
        """With the checks that the policy enforces."""
        return self._guard_runner(self.policy.overrides_for(service))

    def _new_guard_runner(self, overrides: Overrides) -> CheckRunner:
        policy, rule_for = self.policy.with_overrides(overrides)
        enforced = []
        for check, settings in _configured(policy, self.policy.file, (), Checker(self._document), self._known):
            level = settings.level or check.level
            if check.beforehand and (
                level == "critical" if policy.enforce is None else matches(check.name, policy.enforce)
            ):
                # A check that only warns says nothing of what it cannot decide, and the guard must hear of that.
                enforced.append((check, replace(settings, level="fail") if level == "warn" else settings))
        # The guard sees content, whether or not the spans record it.
        return CheckRunner(replace(policy, content="on"), rule_for, enforced)

    def _new_runner(self, overrides: Overrides) -> CheckRunner:
        policy, rule_for = self.policy.with_overrides(overrides)
        return CheckRunner(
            policy, rule_for, _configured(policy, self.policy.file, (), Checker(self._document), self._known)
        )


def load_checks(policy: Path | None) -> CheckSet:
    return CheckSet(read_policy(policy))


def _configured(
    section: ServicePolicy, file: ServicePolicy, place: Place, checker: Checker, known: dict[str, Check]
) -> list[tuple[Check, Settings]]:
    checks = known | {rule.name: rules.as_check(rule) for rule in (*file.rules, *section.rules)}
    of_every_service = {limit.name for limit in file.limits}
    for limit in (*file.limits, *section.limits):
        checks[limit.name] = limits.as_check(limit, is_of_one_service=limit.name not in of_every_service)
    shadows = {rule.name: rule.shadow for rule in (*file.rules, *section.rules)}
    shadows |= {limit.name: limit.shadow for limit in (*file.limits, *section.limits)}
    entries = check_entries(section.checks)
    for name in entries:
        if name not in checks:
            checker.report_unknown((*place, "checks", name), "check", name, checks)
    configured = []
    has_cases = any(rule.cases for rule in section.tools.values())
    for name, check in checks.items():
        entry = {"shadow": shadows.get(name, False), **entries.get(name, {})}
        if settings := checker.convert(entry, check.settings, (*place, "checks", name)):
            configured.append((under_every_case(check) if has_cases else check, settings))
    return configured


def _validate(
    section: ServicePolicy, file: PolicyFile, place: Place, checker: Checker, known: dict[str, Check]
) -> None:
    """The parts of a policy that name checks."""
    checks = [check for check, _ in _configured(section, file, place, checker, known)]
    names = [check.name for check in checks]
    # A rule may be enforced at the top of the file, and written for one service.
    for other in file.services.values() if section is file and section.enforce else ():
        checks += [*map(rules.as_check, other.rules)]
        checks += [limits.as_check(limit, is_of_one_service=True) for limit in other.limits]
    for index, pattern in enumerate(section.enforce or ()):
        named = [check for check in (*checks, *known.values()) if matches(check.name, [pattern])]
        if not named:
            checker.report_unknown((*place, "enforce", index), "check", pattern, names)
        elif not any(check.beforehand for check in named):
            problem = f"{pattern} cannot be decided before a call, since it depends on what comes after"
            checker.report((*place, "enforce", index), problem)
    taken = {*known, *_RESERVED}
    for index, rule in enumerate(section.rules):
        if rule.name in taken:
            checker.report((*place, "rules", index), f"the name {rule.name!r} is taken by a check or another rule")
        taken.add(rule.name)
    taken.update(rule.name for rule in file.rules)
    for index, limit in enumerate(section.limits):
        if limit.name in taken:
            checker.report((*place, "limits", index), f"the name {limit.name!r} is taken by a check, a rule or a limit")
        taken.add(limit.name)
    for index, exemption in enumerate(section.exemptions):
        if not any(matches(name, [exemption.check]) for name in (*names, *known)):
            checker.report_unknown((*place, "exemptions", index, "check"), "check", exemption.check, names)
        elif exemption.until.ends <= time.time():
            expired = f"expired on {exemption.until.text}"
            log.warning("%s", checker.document.problem((*place, "exemptions", index), expired))
