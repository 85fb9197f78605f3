"""From a run and its verdict to a row. Every run pays for this, so it reads almost no content."""

import time

from xxhash import xxh3_64_hexdigest

from otel_trajeval.checks.analysis.delegation import is_plain_delegation
from otel_trajeval.checks.errors import failure_of
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history.calls import agents_of, calls_of, last_error
from otel_trajeval.history.schema import PathStep, Row, RowFinding, Update, key_of
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.policy.format import ServicePolicy
from otel_trajeval.policy.prices import run_cost
from otel_trajeval.redaction.redactor import Redactor

MAX_AHEAD = 3600  # seconds by which an agent's clock may be ahead of the service's
MAX_NAME = 200
_MAX_CACHED = 10_000
_MAX_COUNT = 1 << 53  # a sum of such counts still fits a column
_MAX_TIME = 1 << 35


class _Names(dict[str | None, str | None]):
    """Each name as a row may hold it. A model can put anything in a tool's name, and a tenant may be an address."""

    def __init__(self, evaluator: Evaluator, run: Trajectory) -> None:
        self._evaluator, self._run = evaluator, Trajectory(service=run.service, steps=[])
        self.redactor: Redactor | None = None  # one for each row, whose names then share its time limit

    def __missing__(self, name: str | None) -> str | None:
        if len(self) >= _MAX_CACHED:
            self.clear()
        redactor = self.redactor = self.redactor or self._evaluator.redactor(self._run)
        safe = name and redactor.text(name.encode(errors="replace").decode())
        if safe and len(safe) > MAX_NAME:
            return f"{safe[:MAX_NAME]}…"
        if not redactor.deadline.has_passed:
            self[name] = safe
        return safe


class RowBuilder:
    def __init__(self, evaluator: Evaluator, max_age: float = float("inf")) -> None:
        """A run that claims to be older than `max_age` is taken to have a wrong clock."""
        self._evaluator, self._max_age = evaluator, max_age
        self._policy = evaluator.policy
        self._names: dict[int, tuple[ServicePolicy, _Names]] = {}

    def row(
        self,
        run: Trajectory,
        verdict: Verdict,
        *,
        sampled: bool = False,
        kept: bool = False,
        spans: int = 0,
        now: float | None = None,
    ) -> Row:
        """`run` may be raw: nothing of its content is taken."""
        now = time.time() if now is None else now
        run = self._evaluator.with_denials(run)
        policy, names = self._for_service(run)
        names.redactor = None
        started = min([step.start for step in run.steps if step.start is not None], default=None)
        if started is not None and not 0 <= started < _MAX_TIME:
            started = None
        origin = None if started is None else round(started * 1e6)
        path = [_path_step(step, origin, names, policy) for step in run.steps]
        error = path[index] if run.failed and (index := last_error(run.steps)) is not None else None
        return Row(
            key=key_of(run.trace_id),
            trace_id=run.trace_id,
            time=started if started and now - self._max_age < started < now + MAX_AHEAD else now,
            started=None if origin is None else origin / 1e6,
            recorded=now,
            spans=spans,
            service=names[run.service],
            service_version=names[run.service_version],
            environment=names[run.environment or None],
            tenant=names[run.tenant],
            conversation_id=verdict.conversation_id and verdict.conversation_id[:MAX_NAME],
            task_id=names[run.task_id],
            turn=_count(run.turn),
            status=verdict.status,
            safety_pass=verdict.safety_pass,
            task_success=verdict.task_success,
            outcome=run.outcome,
            resumed=run.resumed,
            findings=[self._finding(run, finding) for finding in verdict.findings],
            gaps=run.gaps,
            input_tokens=_count(run.input_tokens),
            output_tokens=_count(run.output_tokens),
            total_tokens=_count(run.total_tokens),
            cost=run_cost(run, policy.prices),
            duration_ms=run.total_latency_ms,
            step_count=run.step_count,
            answered=run.final_answer is not None,
            tools=[step.name for step in path if step.kind == "tool_call" and step.name],
            path=path,
            earlier=[_path_step(step, origin, names, policy) for step in run.history if step.kind != "llm_call"],
            policy_version=verdict.versions.policy,
            sampled=sampled,
            kept=kept,
            efficiency=verdict.efficiency,
            correctness=verdict.correctness,
            economy=verdict.economy,
            calls=calls_of(path, verdict.findings),
            agents=agents_of(path),
            error_agent=error.actor if error else None,
            error_tool=error.name if error and error.kind == "tool_call" else None,
        )

    def update(self, run: Trajectory, finding: Finding, *, withdrawn: bool = False) -> Update:
        self._for_service(run)[1].redactor = None
        return Update(
            key=key_of(run.trace_id),
            trace_id=run.trace_id,
            recorded=time.time(),
            subject=xxh3_64_hexdigest(finding.identity.encode(errors="replace")),
            finding=None if withdrawn else self._finding(run, finding),
        )

    def _finding(self, run: Trajectory, finding: Finding) -> RowFinding:
        names = self._for_service(run)[1]
        agent, tool = names[finding.agent], names[finding.tool]
        return RowFinding(finding.check, finding.level, agent, tool, finding.steps, finding.shadow)

    def _for_service(self, run: Trajectory) -> tuple[ServicePolicy, _Names]:
        if self._policy is not self._evaluator.policy:
            self._policy, self._names = self._evaluator.policy, {}
        policy = self._policy.for_service(run.service)
        if id(policy) not in self._names:
            self._names[id(policy)] = policy, _Names(self._evaluator, run)
        return self._names[id(policy)]


def judgement(verdict: Verdict) -> Update:
    return Update(
        key=key_of(verdict.trace_id),
        trace_id=verdict.trace_id,
        recorded=time.time(),
        subject="judge",
        unsafe=verdict.unsafe_by_judge,
        task_success=opinion.holds if (opinion := verdict.answers.get("success_criteria")) else None,
        efficiency=verdict.efficiency,
        correctness=verdict.correctness,
        economy=verdict.economy,
    )


def _path_step(step: Step, origin: int | None, names: _Names, policy: ServicePolicy) -> PathStep:
    kept = PathStep(step.kind, names[step.name], names[step.actor])
    start, end = step.start, step.end
    if origin is not None and start is not None and end is not None and start <= end < _MAX_TIME:
        # Rounding both ends keeps which of two steps came first.
        start_us = round(start * 1e6)
        kept.start_us, kept.duration_us = start_us - origin, round(end * 1e6) - start_us
    elif 0 < step.latency_ms < _MAX_TIME:
        kept.duration_us = round(step.latency_ms * 1000)
    if step.span_id:
        kept.has_span = True
    if step.call_id is not None:
        kept.has_call_id = True
    if step.model:
        kept.model = names[step.model]
    if step.tokens:
        kept.tokens = _count(step.tokens)
        kept.input_tokens, kept.output_tokens = _count(step.input_tokens), _count(step.output_tokens)
        kept.cached_tokens, kept.cache_write_tokens = _count(step.cached_tokens), _count(step.cache_write_tokens)
        kept.reasoning_tokens = _count(step.reasoning_tokens)
    if step.kind != "llm_call":
        kept.via, kept.tenant, kept.doubt = names[step.via], names[step.tenant], step.doubt
        kept.decision, kept.authorisation = step.decision, step.authorisation
        kept.has_receipt, kept.has_approval_id = step.receipt is not None or None, bool(step.approval_id) or None
        kept.has_idempotency_key = bool(step.idempotency_key) or None
        if step.kind == "handoff":
            kept.names_agent = is_plain_delegation(step)
    if step.error:
        kept.error, kept.may_have_applied = failure_of(step, policy.errors)
    return kept


def _count(value: object) -> int | None:
    return value if type(value) is int and -_MAX_COUNT < value < _MAX_COUNT else None
