"""Runs some of a policy's checks again, on a run's path or on its redacted content."""

from functools import lru_cache

from msgspec.structs import replace

from otel_trajeval.backtest.tally import Levels, levels_of
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.policy.format import Errors
from otel_trajeval.storage.ledger import SqliteLedger


class _Chosen(CheckSet):
    """Only these checks. A warning that cannot be decided is usually dropped, so here none is a warning."""

    def __init__(self, checks: CheckSet, runner: CheckRunner, names: frozenset[str], is_for_paths: bool) -> None:
        self.policy = checks.policy
        chosen = [(check, settings) for check, settings in runner.checks if check.name in names]
        self.warnings = {check.name for check, one in chosen if one.shadow or (one.level or check.level) == "warn"}
        raised = [
            (check, replace(settings, level="fail", shadow=False) if check.name in self.warnings else settings)
            for check, settings in chosen
        ]
        # A path's errors were already sorted under the policy's patterns.
        policy = replace(runner.policy, errors=Errors()) if is_for_paths else runner.policy
        self._only = CheckRunner(policy, runner.rule_for, raised)

    def for_service(self, service: str | None) -> CheckRunner:
        return self._only


class Rechecker:
    """It has a ledger of its own, in memory, which only paths write to."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._ledger = SqliteLedger(None)
        self._narrowed = lru_cache(1024)(self._narrow)

    def path(self, run: Trajectory, names: frozenset[str]) -> tuple[Levels, list[tuple[str, Levels]]]:
        """With what it shows of runs that overlap it and were checked before it, by their trace ids."""
        if not names:
            return {}, []
        evaluator, chosen = self._narrowed(self.evaluator.checks.for_service(run.service), names, True)
        found = evaluator.assess(evaluator.goldens.with_current_names(run), ledger=self._ledger)
        late = [(other.trace_id, _levels(verdict, chosen)) for other, verdict in found.late]
        return _levels(found.verdict, chosen), late

    def content(self, run: Trajectory, names: frozenset[str]) -> Levels:
        evaluator, chosen = self._narrowed(self.evaluator.checks.for_service(run.service), names, False)
        return _levels(evaluator.evaluate(run, ledger=self._ledger, commit=False), chosen)

    def warnings(self, service: str | None, names: frozenset[str]) -> set[str]:
        """The checks whose `unknown` the service would not report."""
        return self._narrowed(self.evaluator.checks.for_service(service), names, True)[1].warnings

    def close(self) -> None:
        self._ledger.close()

    def _narrow(self, runner: CheckRunner, names: frozenset[str], is_for_paths: bool) -> tuple[Evaluator, _Chosen]:
        chosen = _Chosen(self.evaluator.checks, runner, names, is_for_paths)
        evaluator = Evaluator(chosen, self.evaluator.goldens)
        evaluator.hash_key = self.evaluator.hash_key
        return evaluator, chosen


def _levels(verdict: Verdict, chosen: _Chosen) -> Levels:
    levels = levels_of(verdict.findings)
    return {
        check: "warn" if check in chosen.warnings and level != "unknown" else level for check, level in levels.items()
    }
