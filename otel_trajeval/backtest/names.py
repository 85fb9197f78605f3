"""The checks that a row cannot decide, because it holds a name as a placeholder or cut short. Its content does too."""

from functools import lru_cache

from otel_trajeval.backtest.differences import expressions_of
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import Row
from otel_trajeval.history.rows import MAX_NAME
from otel_trajeval.model import Trajectory
from otel_trajeval.policy.globs import matches
from otel_trajeval.redaction.redactor import holds_placeholder

_IDS = ("tenant", "conversation_id", "service_version", "environment", "task_id")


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
        if _is_altered(row.service) or any(map(_is_altered, names)):
            return frozenset(check.name for check, _ in runner.checks), frozenset()
        altered = [("run", key) for key in _IDS if _is_altered(getattr(row, key))]
        altered += [("step", "tenant")] * any(_is_altered(step.tenant) for step in steps)
        return self._about(runner, row.service, frozenset(altered))

    def _readers(
        self, runner: CheckRunner, service: str | None, altered: frozenset[tuple[str, str]]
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
