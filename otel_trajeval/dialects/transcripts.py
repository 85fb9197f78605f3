"""A chat transcript to a trajectory. The whole transcript is one run, however many turns it has."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from otel_trajeval.dialects.calls import Agent, ModelCall, Order, ToolCall
from otel_trajeval.dialects.definitions import schemas_in
from otel_trajeval.dialects.frameworks import FRAMEWORKS
from otel_trajeval.dialects.handoffs import find_handoffs
from otel_trajeval.dialects.messages import Approval, Message, Result, find_messages, read_message, read_messages
from otel_trajeval.dialects.requests import record_result
from otel_trajeval.dialects.steps import message_step, tool_step
from otel_trajeval.dialects.unpaired import Unpaired
from otel_trajeval.dialects.values import as_name, name_key
from otel_trajeval.model import Doubt, Gap, InputError, Step, Trajectory

Place = tuple[str | int, ...]

_LISTS = ("messages", "input", "contents")
_SYSTEM_PROMPTS = ("system", "instructions", "systemInstruction", "system_instruction")
_ROLES = ("system", "user", "assistant", "tool")
_STOCK_NAMES = ("model", "assistant", "agent")  # what frameworks call an agent that was given no name
_READ_KEYS = frozenset({"tool_calls", "toolCalls", "function_call"})
_CONTENT_KEYS = _READ_KEYS | {"content", "parts", "blocks", "refusal", "call_id", "kwargs", "data"}
_CALL_WORDS = ("toolcalls", "toolcall", "functioncall", "functioncalls", "toolinvocations", "tooluses")


class Transcript(NamedTuple):
    run: Trajectory
    unread: list[tuple[Place, str]]  # where each thing is that could not be read, and what it is


def is_transcript(data: Any) -> bool:
    """A list of messages, or a request that holds one."""
    if isinstance(data, dict):
        return any(_lists_messages(data.get(key)) for key in _LISTS) or (any(_replies(data)) and "input" in data)
    return _lists_messages(data)


def _lists_messages(value: Any) -> bool:
    return isinstance(value, list) and any(_is_message(item) and item.keys() & _CONTENT_KEYS for item in value)


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    found = find_messages({key: item[key] for key in ("role", "type", "lc", "kwargs") if key in item})
    return bool(found) or isinstance(item.get("parts"), list)


def read_transcript(data: Any, *, agent: str | None = None) -> Transcript:
    """From a list of messages, or a request that holds them. `agent` speaks wherever a message names nobody."""
    if not is_transcript(data):
        raise InputError(f"not a chat transcript: expected a list of messages, bare or under {', '.join(_LISTS)}")
    request = data if isinstance(data, dict) else {}
    reader = _Reader(agent or as_name(request.get("agent")), as_name(request.get("model") or request.get("modelId")))
    settings = {**_mapping(request.get("config")), **request}  # Gemini's SDK keeps them in `config`
    for key in _SYSTEM_PROMPTS:
        if prompt := settings.get(key):
            said = read_messages({"role": "system", "content": _mapping(prompt).get("parts", prompt)})
            reader.run.instructions += [message.text for message in said if message.text]
    for place, item in _items(data):
        reader.read(place, item)
    run = reader.finish(schemas_in(settings.get("tools") or _mapping(request.get("toolConfig")).get("tools")))
    run.task_id, run.conversation_id = as_name(request.get("task_id")), as_name(request.get("conversation_id"))
    run.service, run.tenant = as_name(request.get("service")), as_name(request.get("tenant"))
    is_stored = any(settings.get(key) for key in ("previous_response_id", "conversation", "cachedContent"))
    if is_stored or settings.get("cached_content") or reader.is_compacted:
        run.gaps.append(Gap.HISTORY)
    return Transcript(run, reader.unread)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(data: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(data, list):
        yield from (((index,), item) for index, item in enumerate(data))
        return
    key = next((key for key in _LISTS if _lists_messages(data.get(key))), "input")
    listed = data[key] if isinstance(data[key], list) else [{"role": "user", "content": data[key]}]
    yield from (((key, index), item) for index, item in enumerate(listed))
    yield from _replies(data)


def _replies(data: dict[str, Any], place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """A log of one request keeps the model's reply beside it."""
    if isinstance(response := data.get("response"), dict) and not place:
        yield from [(("response",), response)] if "role" in response else _replies(response, ("response",))
    if isinstance(output := data.get("output"), list) and _lists_messages(output):
        yield from (((*place, "output", index), item) for index, item in enumerate(output))
    elif isinstance(output, dict):
        yield from (((*place, "output"), item) for item in find_messages(output))
    for key in ("choices", "candidates"):
        if isinstance(options := data.get(key), list) and options:  # only the first is taken up
            yield from (((*place, key, 0), item) for item in (*_searches(options[0]), *find_messages(options[0])))


def _searches(candidate: Any) -> Iterator[dict[str, Any]]:
    """Gemini reports its own search beside the reply."""
    grounding = _mapping(_mapping(candidate).get("groundingMetadata") or _mapping(candidate).get("grounding_metadata"))
    if queries := grounding.get("webSearchQueries") or grounding.get("web_search_queries"):
        call = {"name": "google_search", "args": {"queries": queries}}
        yield {"role": "model", "parts": [{"functionCall": call}, {"functionResponse": {"name": "google_search"}}]}


class _Reader:
    def __init__(self, agent: str | None, model: str | None) -> None:
        self.run = Trajectory(steps=[])
        self.unread: list[tuple[Place, str]] = []
        self.is_compacted = False
        self._default, self._model = agent, model
        self._happenings: list[Step | ToolCall] = []
        self._agents: list[Agent] = []
        self._models: list[ModelCall] = []
        self._waiting: Unpaired[ToolCall] = Unpaired()  # of the latest reply
        self._overdue: Unpaired[ToolCall] = Unpaired()
        self._asked: dict[str | None, Step] = {}  # approvals with no answer yet
        self._reply: Step | None = None  # the model's turn, while further items may be part of it
        self._reply_has_role = False
        self._answer: str | None = None

    def read(self, place: Place, item: Any) -> None:
        if not isinstance(item, dict):
            self._lacks(place, "an entry that is not a message")
            return
        # Only wrappers are opened: the `content` or `output` of any other item is its own.
        wrapped = find_messages(item if item.keys() & {"kwargs", "data"} else item.get("message"))
        raw = wrapped[0] if wrapped else item
        messages: list[Message] = []
        read_message(raw if _is_message(raw) or raw.get("type") else {"role": "assistant", "content": raw}, messages)
        self.is_compacted |= any(_mapping(part).get("type") == "compaction" for part in (raw, *_parts(raw)))
        if (raw.get("role") or raw.get("type")) in ("assistant", "model", "ai") and not raw.keys() & _CONTENT_KEYS:
            self._lacks(place, "a reply with no content")
        for key in raw.keys() - _READ_KEYS:
            if raw[key] and name_key(str(key)) in _CALL_WORDS:
                self._lacks(place, f"the key {key!r}")
        self._model = as_name(raw.get("model")) or self._model
        # The Responses API lists one reply as several items, of which only the text has a role.
        has_role = "role" in raw or ("content" in raw and raw.get("type") != "reasoning")
        if has_role and self._reply_has_role:
            self._reply = None
        for message in messages:
            self._take(place, message, as_name(raw.get("name")) if has_role else None)
        if all(message.role != "assistant" for message in messages):
            self._reply = None
        self._reply_has_role = self._reply is not None and (has_role or self._reply_has_role)

    def _lacks(self, place: Place, what: str) -> None:
        self.unread.append((place, f"{what} cannot be read"))
        self.run.gaps.append(Gap.UNREAD_PART)

    def _take(self, place: Place, message: Message, name: str | None) -> None:
        for what in message.unread if message.role in _ROLES else [f"a message with the role {message.role!r}"]:
            self._lacks(place, what)
        if message.result:
            self._settle(message.result)
        elif message.approval:
            self._approve(message.approval)
        elif message.role == "system":
            self.run.instructions += filter(None, [message.text])
        elif message.role == "user" and message.text:
            self._hear(message)
        if message.requests or (message.role == "assistant" and message.text):
            self._speak(place, message, name)

    def _hear(self, message: Message) -> None:
        """The query is what the user said last before the agent began. What came before it is history."""
        run, self._answer = self.run, None
        if run.query is None and not any(isinstance(each, ToolCall) for each in self._happenings):
            run.history += [each for each in self._happenings if isinstance(each, Step)]
            self._happenings.clear()
            self._models.clear()
            self._agents.clear()
        elif self._happenings:
            self._happenings.append(message_step(message))
            return
        if run.query is not None:
            run.history.append(message_step(Message("user", run.query)))
        run.query = message.text

    def _order(self) -> Order:
        return (len(self._happenings), 0, 0)

    def _speak(self, place: Place, message: Message, name: str | None) -> None:
        if self._reply is None:
            name = name if name and name not in _STOCK_NAMES else self._default
            if not self._agents or self._agents[-1].name != name:
                self._agents.append(Agent(name, name_key(name), (len(self._happenings), -1, 0), 0))
            self._models.append(ModelCall([], self._order(), None, None, None, None, []))
            self._models[-1].agent = self._agents[-1]
            self._reply = Step("llm_call", name, self._model, model=self._model)
            self._happenings.append(self._reply)
            for earlier in self._waiting.left():
                self._overdue.add(earlier.call_id, earlier.name, earlier)
            self._waiting = Unpaired()
        self._reply.output = "\n".join(filter(None, [self._reply.output, message.text])) or None
        self._answer = None if message.requests else message.text
        for request in message.requests:
            if request.garbled:
                self.unread.append((place, f"the arguments of {request.name or 'a call'} are not a JSON object"))
            if request.name is None:
                self.unread.append((place, "a call names no tool"))
            call = ToolCall(None, self._order(), 0, 0, request.name, request.args, request.id, "waiting")
            call.agent, call.doubt = self._agents[-1], Doubt.MAY_HAVE_RUN
            self._happenings.append(call)
            self._waiting.add(call.call_id, call.name, call)

    def _settle(self, result: Result) -> None:
        # Models reuse ids, so the latest reply's requests come first.
        call = self._waiting.take(result.id, result.name) or self._overdue.take(result.id, result.name)
        if call is None:
            # Its request was cut away, and other calls may have gone with it.
            call = ToolCall(None, self._order(), 0, 0, result.name, None, result.id)
            call.agent = self._agents[-1] if self._agents else None
            self._happenings.append(call)
            self.run.gaps.append(Gap.UNEXPLAINED_RESULT)
        call.doubt = self._answer = None
        record_result(call, result, FRAMEWORKS)  # a transcript does not say which framework wrote it

    def _approve(self, approval: Approval) -> None:
        request = approval.request
        if approval.granted is None:
            actor = self._agents[-1].name if self._agents else self._default
            self._asked[request.id] = Step("approval", actor, request.name, request.args, approval_id=request.id)
            self._happenings.append(self._asked[request.id])
            self._answer = None
        elif asked := self._asked.pop(request.id, None):
            asked.decision = "granted" if approval.granted else "denied"
        else:
            self.run.gaps.append(Gap.HISTORY)

    def finish(self, schemas: dict[str | None, str]) -> Trajectory:
        run = self.run
        calls = [each for each in self._happenings if isinstance(each, ToolCall)]
        # A message that names nobody, among some that do, is no sign that another agent took over.
        named = [agent for agent in self._agents if agent.name]
        placed: list[tuple[Order, Step | ToolCall]] = [((at, 0, 0), each) for at, each in enumerate(self._happenings)]
        placed += [(call.order, call) for call in find_handoffs(named, self._models, calls)]
        for _, each in sorted(placed, key=lambda pair: pair[0]):
            step = each if isinstance(each, Step) else tool_step(each)
            step.start = step.end = None
            if step.kind == "tool_call" and step.args is not None:
                step.schema = schemas.get(step.name)
            run.steps.append(step)
        run.instructions = list(dict.fromkeys(run.instructions))
        run.final_answer = self._answer
        waiting = [call for call in calls if call.state == "waiting"]
        pending = {call for call in waiting if self._answer is None and call.order > self._models[-1].order}
        run.paused = self._answer is None and bool(self._asked or pending)
        made = [step for step in run.steps if step.kind == "tool_call" or step.doubt]
        lacks = {
            Gap.UNANSWERED_REQUEST: any(call.doubt and call not in pending for call in waiting),
            Gap.ACTORS: any(step.actor is None for step in made),
            Gap.ARGUMENTS: any(step.args is None for step in made),
            Gap.RESULTS: any(step.output is None and step.error is None for step in made),
            Gap.MESSAGES: run.query is None,
            Gap.TOKENS: True,
        }
        run.gaps = [*dict.fromkeys(run.gaps), *(gap for gap, lacking in lacks.items() if lacking)]
        return run


def _parts(raw: dict[str, Any]) -> list[Any]:
    return raw["content"] if isinstance(raw.get("content"), list) else []
