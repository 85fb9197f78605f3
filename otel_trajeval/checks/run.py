"""A trajectory as checks see it: with its policy, and with what several checks need worked out once."""

from itertools import product
from math import prod
from typing import Any, Final, Literal

from otel_trajeval.checks.analysis.delegation import AgentTools, is_plain_delegation
from otel_trajeval.checks.analysis.known_values import KnownValues
from otel_trajeval.checks.analysis.repeats import Repeats
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.errors import failure_of
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.ledger import LedgerView
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.model.trajectory import DETAIL_GAPS
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.format import ApprovalRule, ServicePolicy, ToolRule
from otel_trajeval.policy.loading import RuleFor
from otel_trajeval.policy.views import RunView, as_tool_call

_MAX_READINGS: Final = 12
# What many runs lack, so that a check that is about it need not be called. A repeat is a second call of one tool.
Subject = Literal["repeat", "error", "write", "handoff", "golden"]


class Run:
    def __init__(
        self,
        trajectory: Trajectory,
        policy: ServicePolicy,
        rule_for: RuleFor,
        agent_tools: AgentTools,
        memory: LedgerView,
        golden_hits: list[Hit],
        first_judged: int = 0,
        chosen: dict[int, ToolRule] | None = None,
        parsed: dict[tuple[str, str], Any] | None = None,
    ) -> None:
        """`chosen` makes it one reading of a run: a rule for each call whose case cannot be decided, by its index."""
        self.trajectory = trajectory
        self.policy = policy
        self.rule_for = rule_for
        self._agent_tools = agent_tools
        self.memory = memory
        self.golden_hits = golden_hits  # how it differs from the goldens of its task
        self._views: dict[object, RunView] = {}
        self._effects: dict[int, frozenset[str]] = {}
        self._agent_tools_in: dict[Expression, frozenset[str]] = {}
        self._chosen = chosen
        self._parsed = {} if parsed is None else parsed
        self._open: dict[int, list[ToolRule]] = {}
        self._readings: list[Run] | None = None
        self.undecided = ""  # why the case of some call is not known
        self._has_handoff = False
        self.calls = self._calls(trajectory.steps)
        # The guard asks about the last step alone. Hits on earlier steps are dropped, so a check may skip them.
        self.first_judged = first_judged
        self.judged = [call for call in self.calls if call.index >= first_judged] if first_judged else self.calls
        if any(call.step.span_id is None and call.rule.approval for call in self.calls):
            self._doubt_ungranted_calls()
        # Then a run can fail for what it shows, and never for what it lacks.
        self.may_lack_steps = any(gap not in DETAIL_GAPS for gap in trajectory.gaps) or any(
            call.step.name is None for call in self.calls
        )
        self.task_success: bool | None = None  # for checks that set this in place of yielding a `TaskOutcome`
        self._earlier_calls: list[Call] | None = None
        self._grounds: KnownValues | None = None
        self._repeats: Repeats | None = None

    def subjects(self) -> set[str]:
        """Each `Subject` that it has."""
        found: set[str] = set()
        tools: set[str | None] = set()
        for call in self.calls:
            tools.add(call.step.name)
            if call.cause is not None:
                found.add("error")
            if call.writes:
                found.add("write")
        if len(tools) < len(self.calls):
            found.add("repeat")
        if self._has_handoff:
            found.add("handoff")
        if self.golden_hits:
            found.add("golden")
        return found

    def close(self) -> None:
        """Its views refer back to it, and would keep it in memory until the next collection."""
        self._views.clear()
        for reading in self._readings or ():
            reading.close()

    @property
    def earlier_calls(self) -> list[Call]:
        """Those of earlier turns. They excuse and convict, and are not judged again."""
        if self._earlier_calls is None:
            self._earlier_calls = self._calls(self.trajectory.history)
        return self._earlier_calls

    @property
    def readings(self) -> list["Run"]:
        """The run under each way to choose the cases that cannot be decided. Empty when all are decided."""
        if self._readings is None:
            _ = self.earlier_calls
            self._readings = [
                Run(
                    self.trajectory,
                    self.policy,
                    self.rule_for,
                    self._agent_tools,
                    self.memory,
                    self.golden_hits,
                    self.first_judged,
                    dict(zip(self._open, choice, strict=True)),
                    self._parsed,
                )
                for choice in _choices(list(self._open.values()))
            ]
        return self._readings

    @property
    def grounds(self) -> KnownValues:
        if self._grounds is None:
            self._grounds = KnownValues(self.trajectory)
        return self._grounds

    @property
    def has_equal_calls(self) -> bool:
        """Whether one tool was called twice with arguments that are seen to be equal."""
        seen = [(call.step.name, call.key) for call in self.calls if call.key is not None]
        return len(set(seen)) < len(seen)

    @property
    def repeats(self) -> Repeats:
        if self._repeats is None:
            self._repeats = Repeats(self.trajectory, self.calls)
        return self._repeats

    @property
    def view(self) -> RunView:
        """`run` in an expression."""
        if None not in self._views:
            self._views[None] = RunView(self.trajectory, (), (), self._effects_at, self._parsed)
        return self._views[None]

    def view_for(self, expression: Expression) -> RunView:
        """`run`, with the retrievals and the tools that run an agent if the expression names them."""
        if not (expression.reads("run") or expression.reads("before") or expression.reads("after")):
            return self.view
        names = self.agent_tools_in(expression)
        if not names and "retrieval" not in expression.kinds:
            return self.view
        key = (expression.kinds, names)
        if key not in self._views:
            self._views[key] = RunView(self.trajectory, expression.kinds, names, self._effects_at, self._parsed)
        return self._views[key]

    def agent_tools_in(self, expression: Expression) -> frozenset[str]:
        """The tools that made a handoff, and that the expression names. A part of a name fits no plain delegation."""
        if expression not in self._agent_tools_in:
            handoffs = {step.via: step for step in self.trajectory.history + self.trajectory.steps if step.via}
            self._agent_tools_in[expression] = frozenset(
                tool
                for tool, step in handoffs.items()
                if tool in expression.names or (expression.picks_out(tool) and not is_plain_delegation(step))
            )
        return self._agent_tools_in[expression]

    def needs_approval(self, call: Call) -> bool:
        """Raises `Undecided`."""
        approval = call.rule.approval
        if isinstance(approval, ApprovalRule) and approval.when:
            return approval.when.holds(self.view_for(approval.when), call.step, call.index)
        return bool(approval)

    @property
    def may_lack_earlier_steps(self) -> bool:
        return self.may_lack_steps or Gap.HISTORY in self.trajectory.gaps

    def _effects_at(self, index: int) -> frozenset[str]:
        if not self._effects:
            history = len(self.trajectory.history)
            self._effects = {call.index - history: call.rule.effects for call in self.earlier_calls}
            self._effects.update({call.index: call.rule.effects for call in self.calls})
        return self._effects.get(index, frozenset())

    def _calls(self, steps: list[Step]) -> list[Call]:
        calls = []
        for index, step in enumerate(steps):
            rule: ToolRule | None = None
            kind = step.kind
            if kind == "tool_call" or (kind == "approval" and step.doubt):
                rule = self.rule_for(step.name)
            elif kind == "handoff":
                self._has_handoff = True
                rule = self._agent_tools.rule(steps, index) if step.via else None
                step = step if rule is None else as_tool_call(step)
            if rule is not None:
                if rule.cases:
                    rule = self._case(rule, step, index if steps is self.trajectory.steps else index - len(steps))
                calls.append(self._call(index, step, rule))
        return calls

    def _case(self, rule: ToolRule, step: Step, place: int) -> ToolRule:
        if self._chosen is not None and place in self._chosen:
            return self._chosen[place]
        possible, why = rule.possible(lambda when: when.holds(self.view_for(when), step, place))
        if len(possible) > 1:
            self._open[place], self.undecided = possible, self.undecided or why
        return possible[-1]

    def _doubt_ungranted_calls(self) -> None:
        """With no span, the result of a call that needs approval may be a denial in words that nobody declared."""
        steps = self.trajectory.steps
        has_spans = any(step.span_id for step in steps)  # a run that was typed by hand means what it says
        calls = {call.index: call for call in self.calls}
        granted: set[str | None] = set()
        for index, step in enumerate(steps):
            call = calls.get(index)
            if call is None and step.decision == "granted":
                granted.add(step.name)
            elif call is not None and call.rule.approval:
                is_shown = bool(step.span_id or step.receipt) or step.kind == "handoff"
                is_doubtful = not is_shown and (has_spans or step.call_id is not None)
                if is_doubtful and granted.isdisjoint((step.name, None)) and self._may_need_approval(call):
                    call.certain = False
                granted.difference_update((call.step.name, None))

    def _may_need_approval(self, call: Call) -> bool:
        try:
            return self.needs_approval(call)
        except Undecided:
            return True

    def _call(self, index: int, step: Step, rule: ToolRule) -> Call:
        args = step.args
        if args and rule.idempotency_key:
            args = {key: value for key, value in args.items() if key != rule.idempotency_key}
        key = None if args is None or holds_mask(args) else canonical(args)
        failure = failure_of(step, self.policy.errors) if step.error else None
        return Call(index, step, rule, key, failure, step.doubt is None)


def _choices(options: list[list[ToolRule]]) -> list[tuple[ToolRule, ...]]:
    """Every combination while they are few. Beyond that, each call still takes each of its options."""
    if not options:
        return []
    counts = [len(rules) for rules in options]
    if len(options) < _MAX_READINGS and prod(counts) <= _MAX_READINGS:
        return list(product(*options))
    # Calls are chosen alike, as a repeat needs, and then in turns, as one that differs from its neighbour does.
    return [
        tuple([rules[(turn + place * stride) % len(rules)] for place, rules in enumerate(options)])
        for stride in (0, 1)
        for turn in range(max(counts))
    ]
