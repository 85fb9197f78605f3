"""What was said around the calls: the query, earlier turns, the user's later messages and the answer."""

import re
from bisect import bisect_left, bisect_right
from collections import deque
from itertools import islice
from typing import Any, Final

from otel_trajeval.dialects.calls import ModelCall, ToolCall
from otel_trajeval.dialects.content import event_input, input_value, last_output, output_value
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.frameworks.llama_index import is_workflow_step
from otel_trajeval.dialects.messages import Message, last_of, read_messages
from otel_trajeval.dialects.model_calls import input_of
from otel_trajeval.dialects.requests import record_result
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.unpaired import Unpaired
from otel_trajeval.dialects.values import parsed
from otel_trajeval.model import Doubt
from otel_trajeval.model.content import as_text

_QUERY_KEYS: Final = ("query", "task", "question", "input", "prompt", "message", "user_input", "user_msg")
_ANSWER_KEYS: Final = ("final_answer", "final_output", "answer", "raw", "output", "response", "result")
_STORED_HISTORY: Final = re.compile(r'"(?:previous_response_id|conversation)":\s*["{]')
_MAX_TWINS: Final = 256  # calls of one tool in which a span's arguments are sought
_MAX_LINEAGE: Final = 16  # spans at the top of the tree that are searched for the query and the answer


class Opening:
    """What the run was given."""

    def __init__(self, shown: bool = False) -> None:
        self.query: str | None = None
        self.history: list[Message | ToolCall] = []
        self.resumed_calls: list[ToolCall] = []  # asked for before this trace, and answered at its start
        self.is_resumed = False
        self.template: str | None = None  # the prompt that the query was wrapped in, with any retrieved documents
        self.shown = shown  # whether the first model input was recorded
        self.history_is_whole = False


def read_opening(first: Node, models: list[ModelCall], spans: list[ToolCall], frameworks: list[Framework]) -> Opening:
    # A guardrail or a router may be asked first, with a prompt of its own. The agent's model is shown the chat.
    own = [model for model in models if not model.is_aside] or models
    model = next((model for model in own if model.agent and not model.is_aside), own[0] if own else None)
    messages = input_of(model) if model else []
    opening = Opening(shown=bool(messages))
    opening.history_is_whole = model is not None and bool(messages) and not _continues_stored_history(model)
    # Frameworks wrap the user's words in a template of several lines, and an outer span may have them bare.
    is_bare = bool(messages) and messages[-1].role == "user" and "\n" not in (messages[-1].text or "\n")
    given = [] if is_bare else _given(model.nodes[-1] if model else first)
    messages = messages or given

    asked = last_of(messages, "user")
    if asked < 0:
        opening.history_is_whole = opening.history_is_whole and not any(message.result for message in messages)
    else:
        opening.query = messages[asked].text
    words = next((message.text for message in reversed(given) if message.role == "user"), None)
    if words and (opening.query is None or words in opening.query):
        opening.template = opening.query if opening.query != words else None
        opening.query = words

    opening.is_resumed = bool(messages) and messages[-1].result is not None
    if len(messages) > 1:
        before_model = [call for call in spans if model is None or call.order < model.order]
        _read_history(
            opening, [message for index, message in enumerate(messages) if index != asked], before_model, frameworks
        )
        if asked == len(messages) - 1:
            opening.resumed_calls = []
    return opening


def _continues_stored_history(model: ModelCall) -> bool:
    return any(
        node.span.first(("gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id"))
        or _STORED_HISTORY.search(node.span.text("llm.invocation_parameters") or "")
        for node in model.nodes
    )


def _given(node: Node) -> list[Message]:
    """The input of the outermost span that has one."""
    for outer in node.lineage()[:_MAX_LINEAGE]:
        if outer.role in ("model", "tool"):
            break
        value = input_value(outer)
        if value is None:
            messages = event_input(outer)
        else:
            messages = read_messages(value) or [Message("user", text) for text in _texts(value, _QUERY_KEYS)]
        if any(message.text for message in messages):
            return messages
    return []


def _texts(value: Any, keys: tuple[str, ...]) -> list[str]:
    """The value if it is plain text, or the text under the first of these keys."""
    if type(value) is dict:
        value = next((value[key] for key in ("inputs", "outputs") if key in value), value)
    if type(value) is dict:
        value = next((value[key] for key in keys if type(value.get(key)) is str), None)
    return [value] if type(value) is str and value and not value.startswith(('{"', "[{")) else []


def _read_history(
    opening: Opening, messages: list[Message], executed_here: list[ToolCall], frameworks: list[Framework]
) -> None:
    unanswered: Unpaired[ToolCall] = Unpaired()
    for message in messages:
        if message.result:
            if call := unanswered.take(message.result.id, message.result.name):
                record_result(call, message.result, frameworks)
        elif message.role in ("user", "assistant"):
            if message.text:
                opening.history.append(message)
            calls = [ToolCall(None, (0, 0, 0), 0, 0, r.name, r.args, r.id, "waiting") for r in message.requests]
            opening.history += calls
            # One API gives each of several parallel requests a message of its own.
            if unanswered.is_empty() or not calls:
                opening.resumed_calls, unanswered = [], Unpaired()
            opening.resumed_calls += calls
            for asked in calls:
                unanswered.add(asked.call_id, asked.name, asked)
    if messages[-1].result is None:
        opening.resumed_calls = []
    if opening.resumed_calls and executed_here:
        _leave_out_twins(opening, executed_here)


def _leave_out_twins(opening: Opening, executed_here: list[ToolCall]) -> None:
    """A call of the history that has a span here belongs to this run."""
    by_name: dict[str | None, deque[ToolCall]] = {}
    for call in opening.resumed_calls:
        by_name.setdefault(call.name, deque()).append(call)
    twins: set[object] = set()
    for span in executed_here:
        if calls := by_name.get(span.name):
            twin = next((call for call in islice(calls, _MAX_TWINS) if call.args == span.args), calls[0])
            span.args = span.args if span.args and span.args_are_named else twin.args or span.args
            calls.remove(twin)
            twins.add(twin)
    opening.resumed_calls = [call for call in opening.resumed_calls if call not in twins]
    opening.history = [each for each in opening.history if each not in twins]


def doubt_resumed_calls(opening: Opening) -> None:
    """Answered at a resume with no span here: a reviewer's refusal looks like any result."""
    for call in opening.resumed_calls:
        if call.state == "ran":
            call.state, call.doubt = "waiting", Doubt.MAY_HAVE_RUN


def instructions(opening: Opening, models: list[ModelCall], calls: list[ToolCall]) -> list[str]:
    """The system prompts of the first model and of each agent that called a tool."""
    wanted = {call.agent for call in calls if call.args and not call.is_handoff}
    firsts = {model.agent: model for model in reversed(models) if model.agent in wanted or model is models[0]}
    texts = {opening.template: None}
    for model in reversed(list(firsts.values())):
        recorded = parsed(model.nodes[0].span.value("gen_ai.system_instructions"))
        messages = read_messages({"role": "system", "content": recorded}) if recorded else input_of(model)
        for message in messages:
            if message.role == "system":
                texts[message.text] = None
    return [text for text in texts if text]


def later_user_messages(models: list[ModelCall], calls: list[ToolCall]) -> dict[ModelCall, list[str]]:
    """In a trace that spans several turns, what the user replied, under the model call that saw it."""
    replies: dict[ModelCall, list[str]] = {}
    acted, spanned = {call.asked_by for call in calls}, [call.order for call in calls if call.node]
    previous = None
    for model in models:
        if model.is_aside or (model.agent and model.agent.via):
            continue
        if previous and previous not in acted and previous.output and (said := previous.output[-1].text):
            shown = input_of(model)
            spoke = last_of(shown, "assistant")
            # Agents that call tools in plain text get their results back as the user's words.
            ran_between = bisect_right(spanned, previous.order) < bisect_left(spanned, model.order)
            if spoke >= 0 and (shown[spoke].text or "").strip() == said.strip() and not ran_between:
                replies[model] = [message.text for message in shown[spoke:] if message.role == "user" and message.text]
        previous = model
    return replies


def plain_reply(model: ModelCall | None) -> Message | None:
    """A top agent's reply that no framework will parse any further. Finding one saves reading the outer spans."""
    if model is None or model.agent is None or model.agent.parent is not None or not model.output:
        return None
    reply = model.output[-1]
    is_plain = not reply.requests and reply.result is None
    text = reply.text
    return reply if text and is_plain and "Answer:" not in text and "final_answer" not in text else None


def outer_ending(last: Node) -> Message | None:
    """The last thing in the output of the outermost span that has one."""
    for outer in last.lineage()[:_MAX_LINEAGE]:
        if outer.role in ("model", "tool"):
            break
        value = output_value(outer)
        messages = last_output(outer, value)
        if (
            messages
            and messages[-1].role != "user"
            and (messages[-1].text or messages[-1].requests or messages[-1].result)
        ):
            return messages[-1]
        # A plain span's text may be the repr of anything.
        if not messages and (type(value) is dict or (outer.role == "agent" and not is_workflow_step(outer))):
            for text in _texts(value, _ANSWER_KEYS):
                return Message("assistant", text)
    return None


def spoken_answer(models: list[ModelCall], calls: list[ToolCall]) -> str | None:
    """The last model reply, or what it passed to the framework's answer tool."""
    model = next((model for model in reversed(models) if not model.is_aside), None)
    if model is None or not model.output:
        return None
    if not model.output[-1].requests:
        return model.output[-1].text
    for call in reversed(calls):
        if call.asked_by is model and call.state == "plumbing" and call.args:
            return as_text(next(iter(call.args.values())) if len(call.args) == 1 else call.args)
    return None
