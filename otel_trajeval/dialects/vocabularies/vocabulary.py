"""What a vocabulary is: which attribute gives a span's kind, and which keys hold each fact.

A key is an attribute's name. `name#` is the JSON or Python repr in that attribute, and `name#a.b` a value within it.
"""

from typing import Final, Literal, NamedTuple

Role = Literal["agent", "model", "tool", "retrieval", "guardrail", "other"]
Keys = tuple[str, ...]
Conditions = tuple[tuple[str, str], ...]  # each is a key, and a glob for its value

# Keys for what is no attribute.
SPAN_NAME: Final = "span.name"
SCOPE: Final = "span.scope"


class Vocabulary(NamedTuple):
    """Keys are tried in order."""

    dialect: str = ""
    title_prefix: str = ""  # what a span's name has before the name of its agent, model or tool
    agent_name: Keys = ()  # on an agent's own span
    owner: Keys = ()  # on a model or tool span: the agent that it belongs to
    conversation: Keys = ()
    model: Keys = ()
    response_id: Keys = ()
    finish_reason: Keys = ()
    input_tokens: Keys = ()
    uncached_tokens: Keys = ()  # an input count that leaves out what was read from a cache or written to it
    output_tokens: Keys = ()
    cached_tokens: Keys = ()
    cache_write_tokens: Keys = ()
    reasoning_tokens: Keys = ()
    usage: Keys = ()  # an object of token counts, in the shape of any model API
    running_totals: bool = False  # in a tool loop, each model call's counts include those of the calls before it
    input: Keys = ()
    output: Keys = ()
    transcript: Keys = ()  # on an agent's span: all of its messages, to the end
    agent_input_tokens: Keys = ()  # on an agent's span, where they differ from a model's
    agent_output_tokens: Keys = ()
    indexed_input: Keys = ()  # prefixes of `<prefix>N.…` attributes
    indexed_output: Keys = ()
    definitions: Keys = ()  # on a model span: the tools that it was offered
    tool_name: Keys = ()
    call_id: Keys = ()
    arguments: Keys = ()
    result: Keys = ()
    schema: Keys = ()  # on a tool span
    handoff_target: Keys = ()
    failed: Conditions = ()  # any one marks a failure that the span's status does not
    error_message: Keys = ()
    waiting: Conditions = ()  # any one marks a call that stopped to wait for a person
    denied: Conditions = ()
    source: Keys = ()  # on a retrieval: what it reads from
    search: Keys = ()
    documents: Keys = ()
    indexed_documents: Keys = ()


class Kinds(NamedTuple):
    """A key that gives a span's kind, what its values mean, and the vocabulary that it signals."""

    key: str
    roles: dict[str, Role]
    vocabulary: Vocabulary
    when: Conditions = ()  # all must hold too
    otherwise: Role | None = None  # the role of any other value. With none, the span is not understood.
    defers: bool = False  # with any other value, the GenAI operation decides, if there is one


def roles_of(
    agent: str = "", model: str = "", tool: str = "", retrieval: str = "", guardrail: str = "", other: str = ""
) -> dict[str, Role]:
    """`other` lists the kinds that are known to be no step."""
    names: dict[Role, str] = {
        "agent": agent,
        "model": model,
        "tool": tool,
        "retrieval": retrieval,
        "guardrail": guardrail,
        "other": other,
    }
    return {
        spelling: role
        for role, values in names.items()
        for value in values.split()
        for spelling in (value, value.upper())
    }
