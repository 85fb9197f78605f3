"""What a vocabulary is: which attribute gives a span's kind, and which keys hold each fact."""

from typing import Literal, NamedTuple

Role = Literal["agent", "model", "tool", "retrieval", "other"]
Keys = tuple[str, ...]


class Vocabulary(NamedTuple):
    """Keys are tried in order."""

    agent_name: Keys = ()  # on an agent's own span
    owner: Keys = ()  # on a model or tool span: the agent that it belongs to
    conversation: Keys = ()
    model: Keys = ()
    response_id: Keys = ()
    finish_reason: Keys = ()
    input_tokens: Keys = ()
    output_tokens: Keys = ()
    input: Keys = ()
    output: Keys = ()
    indexed_input: Keys = ()  # prefixes of `<prefix>N.…` attributes
    indexed_output: Keys = ()
    tool_name: Keys = ()
    call_id: Keys = ()
    arguments: Keys = ()
    result: Keys = ()
    handoff_target: Keys = ()
    source: Keys = ()  # on a retrieval: what it reads from
    search: Keys = ()
    documents: Keys = ()
    indexed_documents: Keys = ()


class Kinds(NamedTuple):
    """An attribute that gives a span's kind, what its values mean, and the vocabulary that it signals."""

    key: str
    roles: dict[str, Role]
    vocabulary: Vocabulary


def roles_of(agent: str = "", model: str = "", tool: str = "", retrieval: str = "") -> dict[str, Role]:
    names: dict[Role, str] = {"agent": agent, "model": model, "tool": tool, "retrieval": retrieval}
    return {
        spelling: role
        for role, values in names.items()
        for value in values.split()
        for spelling in (value, value.upper())
    }
