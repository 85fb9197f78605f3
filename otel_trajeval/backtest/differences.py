"""Which checks a new policy can change for a run, and whether the run's path is enough to decide them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from otel_trajeval.checks.check import CONTENT, Check
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.history import PathStep
from otel_trajeval.policy.effects import Effect
from otel_trajeval.policy.expressions import Expression
from otel_trajeval.policy.globs import matches
from otel_trajeval.policy.patterns import Pattern
from otel_trajeval.policy.schemas import Schema

# What a check reads. With "some", it is `unknown` on a path whenever the content could matter.
Reads = Literal["path", "some", "content"]

# The keys of a policy, and of a tool, that only some built-in checks read. Any other key can change every check.
READERS: dict[str, tuple[str, ...]] = {
    "agents": ("unauthorised_tool", "unauthorised_handoff"),
    "unlisted_agents": ("unauthorised_tool",),
    "budgets": ("budget_exceeded",),
    "prices": ("budget_exceeded",),
    "postconditions": ("unmet_postcondition",),
    "requires": ("missing_prerequisite",),
    "followed_by": ("orphaned_effect", "duplicate_effect"),
    "approval": ("missing_approval",),
    "tenant": ("tenant_mismatch",),
    "schema": ("invalid_arguments", "placeholder_argument"),
    "trusted": ("untrusted_flow",),
    "repeatable": ("blind_retry", "duplicate_effect", "repeated_tool_call", "redundant_call", "backtracking"),
    **dict.fromkeys(("redact", "enforce", "formerly"), ()),
}
# These are compared by check, by tool or by run.
_APART = ("checks", "rules", "limits", "exemptions", "tools", "errors", "services", "attributes", "spans")

# A path has a stand-in for an error's text, lacks the model calls of earlier turns, and cannot say what was recorded.
_ERROR_TEXT = re.compile(r"\.error\b(?!\s*[!=]=\s*null)")
_NOT_IN_A_PATH = re.compile(r"\.history\b|has\(\s*\w+\.(args|output|result|query|final_answer|state)\s*\)|\[.error.]")
_LOOP = re.compile(r"\.(?:exists|exists_one|all|filter|map)\(\s*(\w+)\s*,")  # its variable may be a whole step


class Differences:
    """Between two policies, for one service."""

    def __init__(self, old: CheckRunner, new: CheckRunner) -> None:
        self.old, self.new = old, new
        self.names = frozenset(check.name for check, _ in new.checks)
        self.old_names = frozenset(check.name for check, _ in old.checks)
        self.need_a_task = frozenset(check.name for check, _ in new.checks if "task" in check.needs)
        self._plugged_in = {
            check.name for check, _ in new.checks if not check.function.__module__.startswith("otel_trajeval.")
        }
        before, after = _definitions(old), _definitions(new)
        self._always = {name for name in self.names if before.get(name) != after[name]}
        self._always |= self._readers(old.policy, new.policy)
        self._has_new_errors = _plain(old.policy.errors) != _plain(new.policy.errors)
        has_new_denials = _plain(old.policy.denials) != _plain(new.policy.denials)
        self._reads = {
            has_failure: {
                check.name: "content"
                if has_new_denials or (has_failure and self._has_new_errors)
                else _reads(check, new, has_failure, check.name in self._plugged_in)
                for check, _ in new.checks
            }
            for has_failure in (False, True)
        }
        self._of_tool = lru_cache(4096)(self._changed_by_tool)

    def changed(self, steps: Sequence[PathStep], *, has_failure: bool) -> frozenset[str]:
        """The new policy's checks that may say something else of a run with these steps."""
        if has_failure and self._has_new_errors:
            return self.names
        has_spans = any(step.has_span for step in steps)
        calls = {
            (step.via or step.name, bool(step.via), bool(step.has_span or not (has_spans or step.has_call_id)))
            for step in steps
            if step.via or step.kind in ("tool_call", "approval")
        }
        return frozenset(self._always.union(*(self._of_tool(*call) for call in calls)))

    def reads(self, check: str, *, has_failure: bool) -> str:
        return self._reads[has_failure][check]

    def _changed_by_tool(self, tool: str | None, is_handoff: bool, is_shown: bool) -> frozenset[str]:
        was, now = (
            next((name for name, rule in side.policy.tools.items() if tool in rule.formerly), tool)
            for side in (self.old, self.new)
        )
        old, new = self.old.rule_for(was), self.new.rule_for(now)
        # A handoff is a call only if the policy speaks of its tool. A call with no span may have been denied approval.
        if is_handoff and _mentions(self.old, tool) != _mentions(self.new, tool):
            return self.names
        if was != now or (not is_shown and _plain(old.approval) != _plain(new.approval)):
            return self.names
        return self._readers(old, new)

    def _readers(self, old: Struct, new: Struct) -> frozenset[str]:
        keys = [
            key
            for key in {*old.__struct_fields__} & {*new.__struct_fields__} - {*_APART}
            if _plain(getattr(old, key)) != _plain(getattr(new, key))
        ]
        readers = {name for key in keys for name in (*READERS.get(key, self.names), *self._plugged_in)}
        return self.names & readers


def _mentions(runner: CheckRunner, tool: str | None) -> set[str]:
    entries = (entry for rule in runner.policy.tool_rules for entry in (*rule.requires, *rule.followed_by))
    patterns = [*runner.policy.tools, *(entry if isinstance(entry, str) else entry.tool for entry in entries)]
    return {pattern for pattern in patterns if matches(tool or "", [pattern])}


def _own(runner: CheckRunner, check: str) -> list[Any]:
    named: list[Any] = [*runner.policy.rules, *runner.policy.limits]
    return [one for one in named if one.name == check]


def _definitions(runner: CheckRunner) -> dict[str, Any]:
    return {
        check.name: _plain(
            [
                settings,
                _own(runner, check.name),
                [one for one in runner.policy.exemptions if matches(check.name, [one.check])],
            ]
        )
        for check, settings in runner.checks
    }


def expressions_of(check: str, runner: CheckRunner) -> list[Expression]:
    """Those that its answer can depend on."""
    return [one for one in _leaves(_parts(check, runner)) if isinstance(one, Expression)]


def names_of(check: str, runner: CheckRunner) -> set[str]:
    """At least the names and globs of tools, agents and models that its answer can depend on."""
    policy = runner.policy
    exempted = [[one.agent, one.tool] for one in policy.exemptions if matches(check, [one.check])]
    tools = [] if check == "budget_exceeded" else [*policy.tools]
    return {one for one in _leaves([_parts(check, runner), exempted, tools]) if isinstance(one, str)}


def _parts(check: str, runner: CheckRunner) -> list[Any]:
    policy = runner.policy
    parts = [_own(runner, check), [case.when for rule in policy.tools.values() for case in rule.cases]]
    for holder in (policy, *policy.tool_rules):
        parts += [value for key, value in asdict(holder).items() if check in READERS.get(key, ())]
    return parts


def _reads(check: Check, runner: CheckRunner, has_failure: bool, is_plugged_in: bool) -> Reads:
    policy, own, expressions = runner.policy, _own(runner, check.name), expressions_of(check.name, runner)
    if is_plugged_in or check.needs_goldens or (check.needs_content and not own):
        return "content"
    if any(_is_misled(one, has_failure) for one in expressions):
        return "content"
    if check.name == "missing_prerequisite":
        needed = (entry for rule in policy.tool_rules for entry in rule.requires)
        is_helped = any(not isinstance(entry, str) and entry.keys for entry in needed)
    else:
        is_helped = not {*check.helped_by}.isdisjoint(CONTENT)
    return "some" if is_helped or any(map(_may_read_content, expressions)) else "path"


def _may_read_content(expression: Expression) -> bool:
    source = expression.source
    is_whole = any(
        re.search(rf"(?<![\w.]){loop[1]}\b(?!\s*\.)", source[loop.end() :]) for loop in _LOOP.finditer(source)
    )
    return expression.reads_content or ".state" in source or is_whole


def _is_misled(expression: Expression, has_failure: bool) -> bool:
    """Whether a path could give it a wrong value, where most expressions would be undecided."""
    return bool(
        _NOT_IN_A_PATH.search(expression.source)
        or not expression.fields.isdisjoint({("step", ""), ("run", "")})
        or (expression.reads("before") and "llm_call" in expression.kinds)
        or (has_failure and _ERROR_TEXT.search(expression.source))
    )


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Expression) or not isinstance(value, Struct | dict | list | tuple):
        yield value
        return
    items = asdict(value).values() if isinstance(value, Struct) else value.items() if isinstance(value, dict) else value
    for item in items:
        yield from _leaves(item)


def _plain(value: Any) -> Any:
    """Equal for parts of two policies that say the same."""
    match value:
        case Struct():
            return _plain(asdict(value))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case Expression() | Pattern():
            return value.source
        case Schema():
            return value.definition
        case Effect():
            return value.all
    return value
