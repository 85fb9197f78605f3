"""The checks that a row cannot decide, because it holds a name as a placeholder or cut short. Its content does too."""

import re
from collections.abc import Callable
from functools import lru_cache

from otel_trajeval.backtest.differences import expressions_of, names_of
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import Row
from otel_trajeval.history.rows import MAX_NAME
from otel_trajeval.model import Trajectory
from otel_trajeval.policy.globs import matches
from otel_trajeval.redaction.redactor import holds_placeholder

_IDS = ("tenant", "conversation_id", "service_version", "environment", "task_id")
_NAME = re.compile(r"""\b(?:name|actor|via|model)\b(?:\s*[!=]=\s*(["'])([^"'\\]*)\1)?""")  # and the text that it equals


@lru_cache(4096)
def _is_altered(name: str | None) -> bool:
    return name is not None and (len(name) >= MAX_NAME or holds_placeholder(name))


class AlteredNames:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._about = lru_cache(1024)(self._readers)

    def doubts(self, row: Row) -> tuple[frozenset[str], frozenset[str]]:
        """The checks that may say anything of this run, and those whose findings an exemption may hide."""
        runner = self._evaluator.checks.for_service(row.service)
        steps = (*row.earlier, *row.path)
        names = {name for step in steps for name in (step.name, step.actor, step.via, step.model)}
        if _is_altered(row.service):
            return frozenset(check.name for check, _ in runner.checks), frozenset()
        altered = [("run", key) for key in _IDS if _is_altered(getattr(row, key))]
        altered += [("step", "tenant")] * any(_is_altered(step.tenant) for step in steps)
        return self._about(runner, row.service, frozenset(altered), frozenset(filter(_is_altered, names)))

    def _readers(
        self, runner: CheckRunner, service: str | None, altered: frozenset[tuple[str, str]], names: frozenset[str]
    ) -> tuple[frozenset[str], frozenset[str]]:
        checks = [check.name for check, _ in runner.checks]
        # Under one key, equal values have equal placeholders, which is all that a limit's `per` needs.
        totals = [limit.per for limit in runner.policy.limits if self._evaluator.hash_key]
        readers = {
            check
            for check in checks
            for one in expressions_of(check, runner)
            for owner, key in altered
            if key in one.source and not (one in totals and one.source.strip() == f"{owner}.{key}")
        }
        redact = self._evaluator.redactor(Trajectory(service=service, steps=[])).text
        readers.update(check for check in checks for name in names if _may_tell_apart(check, runner, name, redact))
        exempted = {
            check
            for exemption in runner.policy.exemptions
            for owner, key in altered
            for value in getattr(exemption, key, ()) * (owner == "run")
            if not {*"*?["}.isdisjoint(value) or _is_altered(redact(value))
            for check in checks
            if matches(check, [exemption.check])
        }
        return frozenset(readers), frozenset(exempted)


def _may_tell_apart(check: str, runner: CheckRunner, name: str, redact: Callable[[str], str]) -> bool:
    """Whether the check may treat the real name otherwise than `name`, of which only the beginning is sure."""
    known, patterns = name[:MAX_NAME].partition("<")[0], names_of(check, runner)
    for found in (found for one in expressions_of(check, runner) for found in _NAME.finditer(one.source)):
        if found[2] is None or _is_altered(redact(found[2])):
            return True
    for pattern in patterns:
        start = re.split(r"[*?\[]", pattern)[0]
        if start == pattern:
            may_match = _is_altered(redact(pattern))
        else:
            may_match = pattern != f"{start}*" if known.startswith(start) else start.startswith(known)
        if may_match:
            return True
    return False
