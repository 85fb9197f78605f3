"""One run of an agent, as the guard follows it."""

import logging
import secrets
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.denials import with_denials
from otel_trajeval.checks.errors import failure_of
from otel_trajeval.checks.ledger import Ledger, LedgerUnavailable
from otel_trajeval.checks.limits import may_have_counted
from otel_trajeval.dialects.failures import brief
from otel_trajeval.dialects.payloads import read_result
from otel_trajeval.documents.given import plain, wrong_type
from otel_trajeval.guard.decision import Decision
from otel_trajeval.guard.engine import Question, as_open_call
from otel_trajeval.guard.reservations import Reservation, release
from otel_trajeval.model import InputError, Step, Trajectory
from otel_trajeval.model.content import canonical
from otel_trajeval.model.evidence import STOPPED_OPENING
from otel_trajeval.policy.format import ServicePolicy, ToolRule

log = logging.getLogger(__name__)

Arguments = Mapping[str, Any] | str | None  # text is JSON, as a model writes it


class _Open(msgspec.Struct, eq=False):
    """An allowed call whose end has not been recorded."""

    step: Step
    reservation: Reservation
    caller: object


class GuardedRun:
    """From `Guard.start`. Its methods raise `InputError` for a value of the wrong type."""

    def __init__(
        self,
        run: Trajectory,
        agent: str | None,
        policy: ServicePolicy,
        decide: Callable[[Question], tuple[Decision, Reservation]],
        ledger: Callable[[], Ledger],
    ) -> None:
        self._run, self._agent, self._policy, self._decide, self._ledger = run, agent, policy, decide, ledger
        self._made_up_id = secrets.token_hex(16)
        self._open: list[_Open] = []
        self._latest = 0.0
        self._lock = threading.Lock()

    @property
    def trajectory(self) -> Trajectory:
        """A copy of what has been recorded."""
        with self._lock:
            unended = {id(call.step) for call in self._open}
            steps = [replace(step, end=None) if id(step) in unended else replace(step) for step in self._run.steps]
            return replace(self._run, steps=steps)

    def decide(
        self,
        name: str,
        args: Arguments = None,
        *,
        agent: str | None = None,
        call_id: str | None = None,
        idempotency_key: str | None = None,
        authorised: bool | None = None,
        object_tenant: str | None = None,
    ) -> Decision:
        """An allowed call counts as under way until `record` or `cancel`."""
        step = self._step(name, args, agent, call_id)
        step.idempotency_key, step.tenant = idempotency_key, object_tenant
        step.authorisation = None if authorised is None else "allow" if authorised else "deny"
        caller = _caller()
        with self._lock:
            # With no id, only another thread or task can be making the same call in parallel.
            if (again := self._find(step)) and (call_id or again.caller == caller):
                self._withdraw(again, keeps_shares=not call_id)
            decision, reservation = self._ask(step)
            if decision.allowed:
                self._open.append(_Open(self._run.steps[-1], reservation, caller))
            return decision

    def decide_handoff(self, target: str, *, agent: str | None = None) -> Decision:
        """An allowed handoff is recorded at once."""
        with self._lock:
            decision, _ = self._ask(Step("handoff", agent or self._agent, _text(target, "target")))
            if decision.allowed:
                self._run.steps[-1].end = self._run.steps[-1].start
            return decision

    def record(
        self,
        name: str,
        args: Arguments = None,
        result: Any = None,
        error: BaseException | str | bool | None = None,
        *,
        agent: str | None = None,
        call_id: str | None = None,
        receipt: str | None = None,
    ) -> None:
        """Says how a call ended. One that the guard was not asked about, or did not allow, counts all the same."""
        given = self._step(name, args, agent, call_id)
        output, failure = _outcome(result, error)
        with self._lock:
            if call := self._find(given):
                self._open.remove(call)
                step, reservation = call.step, call.reservation
            elif (output or failure or "").startswith(STOPPED_OPENING):
                return  # the guard's own message, given in place of a result
            else:
                reservation = self._ask(given, is_made=True)[1]
                step = self._run.steps[-1]
            step.error, step.receipt, step.end = failure, receipt, self._now()
            step.output = "" if output is None and step.error is None else output
            if self._policy.denials and with_denials(Trajectory(steps=[step]), self._policy.denials).steps[0].decision:
                step.kind, step.decision, step.error = "approval", "denied", "denied"
            if step.error:
                ended = Call(0, step, ToolRule(), None, failure_of(step, self._policy.errors), True)
                if not ended.took_effect:
                    self._release(reservation, may_be_made=may_have_counted(ended))

    def cancel(self, name: str, args: Arguments = None, *, call_id: str | None = None) -> None:
        """Says that an allowed call will not be made, which frees its approval and its share of each limit."""
        step = self._step(name, args, None, call_id)
        with self._lock:
            if call := self._find(step):
                self._withdraw(call)

    def approve(
        self, name: str, args: Arguments = None, *, granted: bool = True, approval_id: str | None = None
    ) -> None:
        """Records a person's decision on one call. `args` are those that it fixes."""
        if not isinstance(granted, bool):
            raise wrong_type("granted", "True or False", granted)
        step = self._step(name, args, None, None)
        if step.args is None:  # it would fix nothing, and so cover any call
            raise InputError("args: they are not a JSON object")
        self._add(replace(step, kind="approval", decision="granted" if granted else "denied", approval_id=approval_id))

    def record_message(self, text: str) -> None:
        """What the user said while the run was under way."""
        self._add(Step("user_message", "user", "user", output=_text(text, "text")))

    def record_retrieval(self, text: str, *, source: str | None = None) -> None:
        """Text that reached the model other than as a tool's result."""
        self._add(Step("retrieval", self._agent, source, output=_text(text, "text")))

    def _add(self, step: Step) -> None:
        with self._lock:
            step.start = step.end = self._now()
            self._run.steps.append(step)

    def _step(self, name: str, args: Arguments, agent: str | None, call_id: str | None) -> Step:
        if not _text(name, "name"):
            raise InputError("name: it is empty")
        return Step("tool_call", agent or self._agent, name, _arguments(args), call_id=call_id)

    def _ask(self, step: Step, *, is_made: bool = False) -> tuple[Decision, Reservation]:
        """A call that will be made becomes the run's last step."""
        run, step = self._run, as_open_call(step, self._now())
        # Changed at most once, before the first step: approvals and claims are known by it.
        if not run.trace_id:
            run.trace_id = _current_trace() or self._made_up_id
        asked = replace(run, steps=[*run.steps, step])
        knows_trace = run.trace_id != self._made_up_id
        decision, reservation = self._decide(Question(asked, secrets.token_hex(8), knows_trace, True, is_made))
        if decision.allowed or is_made:
            run.steps.append(step)
        return decision, reservation

    def _find(self, step: Step) -> _Open | None:
        alike = [call for call in self._open if call.step.name == step.name]
        if step.call_id:
            # Some models give every call one id.
            alike = [call for call in alike if call.step.call_id == step.call_id]
            if alike and not step.args:
                return alike[0]
        key, caller = canonical(step.args), _caller()
        alike = [call for call in alike if canonical(call.step.args) == key]
        return min(alike, key=lambda call: call.caller != caller, default=None)

    def _withdraw(self, call: _Open, *, keeps_shares: bool = False) -> None:
        self._open.remove(call)
        self._run.steps = [step for step in self._run.steps if step is not call.step]
        self._release(Reservation([], call.reservation.claims) if keeps_shares else call.reservation)

    def _release(self, reservation: Reservation, *, may_be_made: bool = False) -> None:
        try:
            release(self._ledger(), reservation, may_be_made=may_be_made)
        except LedgerUnavailable as error:
            log.warning("a call that was not made still counts, since the ledger is unavailable: %s", error)

    def _now(self) -> float:
        """Never earlier than the last time, whatever is done to the clock."""
        self._latest = max(self._latest, time.time())
        return self._latest


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "text", value)
    return value


def _as_json(value: Any) -> bytes:
    try:
        return msgspec.json.Encoder(enc_hook=_plain_or_text, decimal_format="number").encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return msgspec.json.encode(ascii(value))


def _plain_or_text(value: Any) -> Any:
    try:
        return plain(value)
    except TypeError:
        return str(value)


def _arguments(args: Arguments) -> dict[str, Any] | None:
    """A copy in JSON's types. What a model got wrong is not known, and is no error of the application's."""
    if args is None or args == "":
        return {}
    if not isinstance(args, Mapping | str) and not hasattr(args, "model_dump"):
        raise wrong_type("args", "a mapping or JSON text", args)
    try:
        return msgspec.json.decode(args if isinstance(args, str) else _as_json(args), type=dict[str, Any])
    except (ValueError, RecursionError):
        return None


def _outcome(result: Any, error: object) -> tuple[str | None, str | None]:
    """The output and the error, as they would be read from a span. Many tools return their errors."""
    if result is None:
        return None, _error_text(error)
    text = result if isinstance(result, str) else _as_json(result).decode()
    output, failed = read_result(text)
    cause = _error_text(error) if error is not True else None
    if not cause and (failed or error):
        cause = brief(output or "") or "error"
    return text if output is None else output, cause


def _error_text(error: object) -> str | None:
    if isinstance(error, BaseException):
        return f"{type(error).__name__}: {error}"
    return None if not error else "error" if error is True else str(error)


def _caller() -> object:
    try:
        task = sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        task = None
    return task or threading.current_thread()


def _current_trace() -> str | None:
    """An application that has not imported OpenTelemetry has no span."""
    if trace := sys.modules.get("opentelemetry.trace"):
        context = trace.get_current_span().get_span_context()
        return f"{context.trace_id:032x}" if context.is_valid else None
    return None
