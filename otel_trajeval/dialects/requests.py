"""Pairs what models asked for with what tool spans show. Asking proves nothing; a span or a result does."""

from collections import Counter
from itertools import pairwise
from typing import Final

from otel_trajeval.dialects.calls import ModelCall, ToolCall, by_order
from otel_trajeval.dialects.failures import brief
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.messages import Message, Result, last_of
from otel_trajeval.dialects.model_calls import input_of
from otel_trajeval.dialects.payloads import read_result
from otel_trajeval.dialects.quirks import is_plumbing
from otel_trajeval.dialects.refusals import read_refusal
from otel_trajeval.dialects.tool_calls import is_mcp
from otel_trajeval.dialects.unpaired import Unpaired, unpaired_results
from otel_trajeval.dialects.values import parsed, same_tool
from otel_trajeval.model import Doubt
from otel_trajeval.model.content import canonical
from otel_trajeval.model.evidence import STOPPED_OPENING

_MAX_OPEN_REQUESTS: Final = 256  # how far back a span's request is sought
_Stops = dict[tuple[str | None, bytes], list[Result]]  # by tool and arguments


def pair_requests(models: list[ModelCall], spans: list[ToolCall], frameworks: list[Framework]) -> list[ToolCall]:
    """Completes tool spans from their requests, and returns the requests that have no span."""
    waiting: list[ToolCall] = []
    happenings: list[ModelCall | ToolCall] = [*models, *spans]
    for happening in sorted(happenings, key=by_order):
        if isinstance(happening, ModelCall):
            waiting += _requests_of(happening, frameworks)
        elif waiting and (request := _request_for(happening, waiting[-_MAX_OPEN_REQUESTS:])):
            _complete(happening, request)
            del waiting[-1 if waiting[-1] is request else waiting.index(request, -_MAX_OPEN_REQUESTS)]
    if len(spans) > 1 and any(call.output is None for call in spans):
        _find_second_attempts(spans)
    for request in waiting:
        if _carries_answer(request, frameworks):
            request.state = "plumbing"
    return waiting


def _carries_answer(request: ToolCall, frameworks: list[Framework]) -> bool:
    keys = tuple([each.answer_tools for each in frameworks if each.answer_tools])
    listed = request.asked_by.nodes[0].first(keys) if keys and request.asked_by else None
    return type(listed) is list and any(type(tool) is dict and tool.get("name") == request.name for tool in listed)


def _find_second_attempts(spans: list[ToolCall]) -> None:
    """One request, a span that ends with nothing, then one with the result: the first only waited for approval."""
    empty: dict[tuple[str, str | None], ToolCall] = {}
    for call in sorted(spans, key=by_order):
        if call.call_id is None:
            continue
        first = empty.pop((call.call_id, call.name), None)
        if first and call.output is not None and call.asked_by is None and call.args == first.args:
            first.state = "waiting"
        elif call.asked_by and call.state == "ran" and call.output is None and call.error is None:
            empty[call.call_id, call.name] = call


def _requests_of(model: ModelCall, frameworks: list[Framework]) -> list[ToolCall]:
    requests = [request for message in model.output for request in message.requests]
    if not requests:
        return []
    span = model.nodes[0].span
    start, index = model.order[0], model.order[1]
    is_verdict = model.nodes[0].in_guardrail  # a guardrail answers in structured output
    return [
        ToolCall(
            None,
            (start, index, place + 1),
            span.end,
            span.end,
            request.name,
            request.args,
            request.id,
            "plumbing" if is_verdict or is_plumbing(frameworks, request.name) else "waiting",
            agent=model.agent,
            asked_by=model,
        )
        for place, request in enumerate(requests)
    ]


def _request_for(call: ToolCall, waiting: list[ToolCall]) -> ToolCall | None:
    """Models reuse ids and spans omit them, so the best match wins, and among equals the latest model's first."""
    if len(waiting) == 1 and waiting[0].name == call.name:
        return waiting[0]
    best, best_fit = None, None
    for request in waiting:
        same_id = call.call_id is not None and call.call_id == request.call_id
        if request.name == call.name or same_tool(request.name, call.name) or (same_id and call.name is None):
            fit = (same_id, request.agent is call.agent, _agree(call, request), request.order[:2])
            if best_fit is None or fit > best_fit:
                best, best_fit = request, fit
    return best


def _agree(call: ToolCall, request: ToolCall) -> bool:
    if call.args is None or request.args is None:
        return False
    if call.args_are_named:
        return call.args == request.args
    return list(map(str, call.args.values())) == list(map(str, request.args.values()))


def _complete(call: ToolCall, request: ToolCall) -> None:
    call.asked_by, call.asked_args = request.asked_by, request.args
    call.name = call.name or request.name
    call.call_id = call.call_id or request.call_id
    call.agent = call.agent or request.agent
    take_arguments(call, request)


def take_arguments(call: ToolCall, request: ToolCall) -> None:
    """Where the span has none, or has them without their names, or inside an envelope that we do not know."""
    asked, recorded = request.args, call.args
    if asked is None:
        return
    if not recorded or (not call.args_are_named and _agree(call, request)):
        call.args, call.args_are_named = asked, True
    elif asked and asked != recorded and not asked.keys() <= recorded.keys():
        # A rule would take every argument to be absent, and could pass the call for that.
        inside = [value for value in map(parsed, recorded.values()) if type(value) is dict]
        holding = [value for value in inside if asked.keys() <= value.keys()]
        if len(holding) == 1:
            call.args, call.args_are_named = holding[0], True


def lacks_result(call: ToolCall) -> bool:
    """A request with no span, or a span that recorded no result of a request that we saw."""
    if call.node is None:
        return call.state == "waiting" and call.asked_by is not None
    # An MCP span says that a call failed, and only its result says why.
    is_silent = call.state == "ran" and call.output is None and (call.error is None or is_mcp(call.node))
    return is_silent and not call.is_handoff and call.asked_by is not None and call.call_id is not None


def settle_requests(requests: list[ToolCall], models: list[ModelCall], frameworks: list[Framework]) -> bool:
    """Looks for each one's result in what the model was shown next. False if one should have had a result."""
    are_answered = True
    if not requests:
        return True
    following = _following(models)
    reused = Counter([request.id for model in models for message in model.output for request in message.requests])
    results: dict[ModelCall, tuple[Unpaired[Result], Unpaired[Result]]] = {}
    replayed: dict[ModelCall, set[tuple[str | None, str | None]]] = {}
    stops: dict[ModelCall, _Stops] = {}
    spanless = {call.call_id for call in requests if call.node is None}
    for call in requests:
        model = call.asked_by
        assert model is not None
        after = following.get(model)
        if model not in results:
            results[model] = _results(model.output, input_of(after) if after else [])
            stops[model] = _stops_with_spans(model, results[model][0].left(), spanless)
        fresh, older = results[model]
        result = fresh.take(call.call_id, call.name)
        if stops[model] and result is not None and call.node is None and not _is_stop(result):
            twins = stops[model].get((call.name, canonical(call.args)))
            result = twins.pop() if twins else result
        if result is None and call.call_id and reused[call.call_id] == 1:
            result = older.take(call.call_id, call.name)
        if result is not None:
            record_result(call, result, frameworks)
            if call.node is None:
                call.end = max(call.start, after.nodes[0].span.start) if after else call.start
        elif call.node is None and after is not None and after.agent is model.agent:
            call.doubt = Doubt.MAY_HAVE_RUN  # the agent went on, and we cannot see with what
            if after not in replayed:
                replayed[after] = _replayed(input_of(after))
            # A request that only carries structured output is not replayed, and never has a result.
            are_answered = are_answered and bool(input_of(after)) and (call.call_id, call.name) not in replayed[after]
    return are_answered


def _is_stop(result: Result) -> bool:
    return (result.text or "").startswith(STOPPED_OPENING)


def _stops_with_spans(model: ModelCall, results: list[Result], spanless: set[str | None]) -> _Stops:
    """Of two equal requests the guard may stop the first. A span with no id was then paired with the wrong one."""
    stopped = {result.id: result for result in results if _is_stop(result) and result.id not in spanless}
    stops: _Stops = {}
    for message in model.output if stopped else []:
        for request in message.requests:
            if request.id in stopped:
                stops.setdefault((request.name, canonical(request.args)), []).append(stopped[request.id])
    return stops


def _replayed(shown: list[Message]) -> set[tuple[str | None, str | None]]:
    latest = next((message for message in reversed(shown) if message.role == "assistant"), None)
    return {(each.id, each.name) for each in latest.requests} if latest else set()


def _following(models: list[ModelCall]) -> dict[ModelCall, ModelCall]:
    """Each call's successor in its own agent, else in the run."""
    following = dict(pairwise(models))
    latest: dict[object, ModelCall] = {}
    for model in models:
        if not model.is_aside:
            if model.agent in latest:
                following[latest[model.agent]] = model
            latest[model.agent] = model
    return following


def _results(output: list[Message], shown: list[Message]) -> tuple[Unpaired[Result], Unpaired[Result]]:
    """Those since the model last spoke, and those before that an id can tie to a call."""
    spoke = max(last_of(shown, "assistant"), 0)
    if shown and _is_another_reply(shown[spoke], output):
        spoke = len(shown)  # the framework dropped this reply, so a result with no id is an earlier call's
    fresh = unpaired_results([message.result for message in (*output, *shown[spoke:])])
    older = [message.result for message in shown[:spoke] if message.result and message.result.id]
    return fresh, unpaired_results(older)


def _is_another_reply(replayed: Message, output: list[Message]) -> bool:
    if not replayed.requests:
        return False
    last = replayed.requests[-1]
    asked = [request for message in output for request in message.requests]
    return not any(one.id == last.id if one.id and last.id else same_tool(one.name, last.name) for one in asked)


def record_result(call: ToolCall, result: Result, frameworks: list[Framework]) -> None:
    call.output, failed = read_result(result.text)
    call.state = "ran"
    if call.node is None and any((call.output or "").startswith(each.answer_results) for each in frameworks):
        call.state = "plumbing"
    read_refusal(call, frameworks)
    if call.state == "ran" and (failed or result.failed):
        call.error = brief(call.output or "") or "error"
