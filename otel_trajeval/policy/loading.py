"""Reads a policy file, and applies its overrides for each service."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import asdict, replace

from otel_trajeval.documents import Checker, Document, Place, read_document
from otel_trajeval.documents.given import document_from, path_from
from otel_trajeval.model.content import canonical
from otel_trajeval.model.evidence import Fact
from otel_trajeval.policy.format import Case, PolicyFile, ServicePolicy, SpanRule, ToolRule
from otel_trajeval.policy.globs import by_specificity
from otel_trajeval.policy.presets import with_presets

log = logging.getLogger(__name__)

Overrides = tuple[str, ...]  # keys of the file's `services`, the loosest first
RuleFor = Callable[[str | None], ToolRule]
_OF_THE_FILE = set(PolicyFile.__struct_fields__) - set(ServicePolicy.__struct_fields__)

_SPAN_KEYS = {
    "agent": ("name", "input", "output", "failed", "error"),
    "model": (
        *("name", "agent", "input", "output", "input_tokens", "output_tokens", "cached_tokens", "usage"),
        *("failed", "error"),
    ),
    "tool": ("name", "agent", "args", "result", "call_id", "failed", "error", "denied"),
    "retrieval": ("name", "agent", "input", "output"),
}


class PolicySet:
    """A policy file, and the policy that it gives each service."""

    def __init__(self, checker: Checker) -> None:
        """Reports its mistakes to the checker. The `checks` section is left to the checks, which know its keys."""
        self._document = document = with_presets(checker)
        self.file = checker.convert(document.data, PolicyFile) or PolicyFile()
        for place, section in self.sections.items():
            _validate(section, self.file, place, checker)
        for fact in self.file.attributes:
            if fact not in get_args(Fact) and not fact.startswith("state."):
                checker.report_unknown(("attributes", fact), "fact", fact, get_args(Fact))
        for index, entry in enumerate(self.file.spans):
            _validate_span_rule(entry, ("spans", index), checker)
        self.is_empty = not document.data
        self.overrides_for = lru_cache(1024)(self._overrides_for)
        self.with_overrides = lru_cache(None)(self._merge)

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(canonical(self._document.data)).hexdigest()[:12]

    @property
    def sections(self) -> dict[Place, ServicePolicy]:
        """As they are written: the top level, and each override."""
        return {(): self.file, **{("services", pattern): each for pattern, each in self.file.services.items()}}

    @property
    def agent_names(self) -> set[str]:
        """Those that any section spells out, with no glob."""
        agents = [entry for section in self.sections.values() for entry in section.agents.items()]
        return _literal(name for agent, rule in agents for name in (agent, *(rule.delegates_to or ())))

    @property
    def tool_names(self) -> set[str]:
        return _literal(self._tool_patterns())

    @property
    def tool_globs(self) -> set[str]:
        return self._tool_patterns() - self.tool_names

    def _tool_patterns(self) -> set[str]:
        sections = self.sections.values()
        listed = [name for section in sections for rule in section.agents.values() for name in rule.tools]
        return {*listed, *(name for section in sections for name in section.tools)}

    @property
    def gated_tool_names(self) -> set[str]:
        """Those that need approval."""
        tools = [entry for section in self.sections.values() for entry in section.tools.items()]
        return _literal(name for name, rule in tools if any(each.approval for each in rule.with_cases()))

    def for_service(self, service: str | None) -> ServicePolicy:
        return self.with_overrides(self.overrides_for(service))[0]

    def rule_for(self, service: str | None) -> RuleFor:
        """Gives the rule for each of that service's tools."""
        return self.with_overrides(self.overrides_for(service))[1]

    def sets_effect(self, service: str | None, tool: str) -> bool:
        """Whether the file says what the tool's effect is, and does not leave it at the default."""
        data = self._document.data
        sections = [data, *(data["services"][pattern] or {} for pattern in self.overrides_for(service))]
        written = [section.get("tools") or {} for section in sections]
        return any("effect" in (tools[name] or ()) for tools in written for name in by_specificity(tool, tools))

    @property
    def document(self) -> Document:
        return self._document

    def renames(self, service: str | None) -> dict[str, str]:
        """From each former name of a tool to its current one. With no service, those of every section."""
        sections = [self.for_service(service)] if service else self.sections.values()
        return {old: tool for section in sections for tool, rule in section.tools.items() for old in rule.formerly}

    def _overrides_for(self, service: str | None) -> Overrides:
        return tuple(by_specificity(service, self.file.services)) if service else ()

    def _merge(self, overrides: Overrides) -> tuple[ServicePolicy, RuleFor]:
        data = {key: value for key, value in self._document.data.items() if key not in _OF_THE_FILE}
        data["checks"] = check_entries(data.get("checks"))
        for pattern in overrides:
            override = self._document.data["services"][pattern] or {}
            data = _overlaid(data, {**override, "checks": check_entries(override.get("checks"))})
        checker = Checker(Document(self._document.source, data))
        policy = (checker.convert(data, ServicePolicy) if overrides else self.file) or ServicePolicy()
        return policy, lru_cache(4096)(partial(_tool_rule, policy, data.get("tools") or {}))


def read_policy(path: Path | None) -> Document:
    document = Document("the default policy", {}) if path is None else read_document(path)
    if path and document.node is None:
        log.warning("%s is empty, so only the checks that need no policy run; write {} if that is meant", path)
    return document


def policy_from(given: object) -> Document:
    """From a caller's path or mapping."""
    if isinstance(given, Mapping):
        return document_from(given, "policy")
    return read_policy(None if given is None else path_from(given, "policy", "a path or a mapping"))


def _literal(patterns: Iterable[str]) -> set[str]:
    return {pattern for pattern in patterns if not set(pattern) & set("*?[")}


def check_entries(checks: dict[str, Any] | None) -> dict[str, Any]:
    """`name: warn` is short for `name: {level: warn}`."""
    entries = (checks or {}).items()
    return {
        name: {} if entry is None else entry if isinstance(entry, dict) else {"level": entry} for name, entry in entries
    }


def _overlaid(base: Any, override: Any, key: str = "") -> Any:
    """Mappings merge and lists replace. But rules, limits and exemptions add up, and a schema is one value."""
    if isinstance(base, dict) and isinstance(override, dict) and key != "schema":
        return base | {name: _overlaid(base.get(name), value, name) for name, value in override.items()}
    if key in ("rules", "limits", "exemptions") and isinstance(base, list) and isinstance(override, list):
        return base + override
    return base if override is None else override


def _tool_rule(policy: ServicePolicy, written: dict[str, Any], tool: str | None) -> ToolRule:
    """Every matching entry counts, and the more specific has the last word on each key that it writes."""
    rule = ToolRule()
    written_cases: list[dict[str, Any]] = []
    for pattern in by_specificity(tool, policy.tools) if tool else ():
        entry = written.get(pattern) or {}
        rule = replace(rule, **_named(policy.tools[pattern], entry))
        written_cases = entry.get("cases", written_cases) or []
    inherited: dict[str, Any] = asdict(rule) | {"cases": []}
    cases = [Case(**inherited | _named(case, keys)) for case, keys in zip(rule.cases, written_cases, strict=True)]
    return replace(rule, cases=cases)


def _named(rule: ToolRule, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(rule, key) for key in keys}


def _validate(section: ServicePolicy, file: PolicyFile, place: Place, checker: Checker) -> None:
    """What the types alone cannot tell."""
    for task, expression in section.postconditions.items():
        if expression.is_about_a_step:
            checker.report((*place, "postconditions", task), "a postcondition is about the run, and has no step")
    former = [old for rule in section.tools.values() for old in rule.formerly]
    for tool, rule in section.tools.items():
        for index, case in enumerate(rule.cases):
            if case.when.reads_effects:
                checker.report(
                    (*place, "tools", tool, "cases", index, "when"), "a case sets effects, and cannot read them"
                )
            for key in ("cases", "formerly"):
                if getattr(case, key):
                    checker.report((*place, "tools", tool, "cases", index, key), f"`{key}` belongs on the tool itself")
        if rule.formerly and not _literal([tool]):
            checker.report((*place, "tools", tool, "formerly"), "a glob has no former name; put this under the tool's")
        elif rule.formerly and (tool in former or any(former.count(old) > 1 for old in rule.formerly)):
            checker.report((*place, "tools", tool, "formerly"), "list each former name once, under the current name")
    budgets = (section.budgets, *section.budgets.agents.values())
    if any(limits.cost is not None for limits in budgets) and not (section.prices or file.prices):
        checker.report((*place, "budgets"), "a cost budget needs a `prices` section")


def _validate_span_rule(entry: SpanRule, place: Place, checker: Checker) -> None:
    allowed = _SPAN_KEYS.get(entry.kind, ())
    for key in SpanRule.__struct_fields__:
        if key not in ("when", "kind", *allowed) and getattr(entry, key):
            takes = ", ".join(allowed) or "no other key"
            checker.report((*place, key), f"a span of kind {entry.kind} has no `{key}`; it takes {takes}")
    for field in ("when", "failed", "denied"):
        for key, value in getattr(entry, field).items():
            if not isinstance(value, str | int | float):
                checker.report((*place, field, key), 'expected a glob, a number, true or false; "*" matches any value')
    if entry.error and not entry.failed:
        checker.report(
            (*place, "error"), "`error` only gives the text of a failure; add `failed` to say when there is one"
        )
