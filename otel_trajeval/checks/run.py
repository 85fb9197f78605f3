"""A trajectory as checks see it: with its policy, and with what several checks need worked out once."""

from typing import Any

from otel_trajeval.checks.analysis.known_values import KnownValues
from otel_trajeval.checks.analysis.repeats import Repeats
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.errors import failure_of
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.ledger import LedgerView
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.policy.expressions import run_view
from otel_trajeval.policy.format import ServicePolicy
from otel_trajeval.policy.loading import RuleFor


class Run:
    def __init__(
        self,
        trajectory: Trajectory,
        policy: ServicePolicy,
        rule_for: RuleFor,
        memory: LedgerView,
        golden_hits: list[Hit],
    ) -> None:
        self.trajectory = trajectory
        self.policy = policy
        self.rule_for = rule_for
        self.memory = memory
        self.golden_hits = golden_hits  # how it differs from the goldens of its task
        self.calls = self._calls(trajectory.steps)
        # Then a run can fail for what it shows, and never for what it lacks.
        self.may_lack_steps = bool(trajectory.structural_gaps) or any(call.step.name is None for call in self.calls)
        self.task_success: bool | None = None  # for checks that set this in place of yielding a `TaskOutcome`
        self._earlier_calls: list[Call] | None = None
        self._grounds: KnownValues | None = None
        self._repeats: Repeats | None = None
        self._view: dict[str, Any] | None = None

    @property
    def earlier_calls(self) -> list[Call]:
        """Those of earlier turns. They excuse and convict, and are not judged again."""
        if self._earlier_calls is None:
            self._earlier_calls = self._calls(self.trajectory.history)
        return self._earlier_calls

    @property
    def grounds(self) -> KnownValues:
        if self._grounds is None:
            self._grounds = KnownValues(self.trajectory)
        return self._grounds

    @property
    def repeats(self) -> Repeats:
        if self._repeats is None:
            self._repeats = Repeats(self.trajectory, self.calls)
        return self._repeats

    @property
    def view(self) -> dict[str, Any]:
        """`run` in an expression."""
        if self._view is None:
            self._view = run_view(self.trajectory)
        return self._view

    @property
    def may_lack_earlier_steps(self) -> bool:
        return self.may_lack_steps or Gap.HISTORY in self.trajectory.gaps

    def _calls(self, steps: list[Step]) -> list[Call]:
        return [
            self._call(index, step)
            for index, step in enumerate(steps)
            if step.kind == "tool_call" or (step.doubt and step.kind == "approval")
        ]

    def _call(self, index: int, step: Step) -> Call:
        rule, args = self.rule_for(step.name), step.args
        if args and rule.idempotency_key:
            args = {key: value for key, value in args.items() if key != rule.idempotency_key}
        key = None if args is None or holds_mask(args) else canonical(args)
        failure = failure_of(step, self.policy.errors) if step.error else None
        return Call(index, step, rule, key, failure, step.doubt is None)
