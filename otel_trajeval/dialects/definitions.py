"""The JSON Schema that a tool was offered with."""

from functools import lru_cache
from typing import Any, Final

import msgspec

from otel_trajeval.dialects.calls import ToolCall
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import parsed

_MAX_CACHED: Final = 64_000  # characters
_MAX_INDEXED: Final = 256


def schema_of(call: ToolCall) -> str | None:
    """None unless the arguments are the model's own: frameworks add to them, and fill in defaults."""
    if call.args is None or not call.args_are_named or (call.node and call.asked_args not in (None, call.args)):
        return None
    own = call.node and call.node.first(call.node.keys.schema)
    if own and (schema := _schemas(own).get(None)):
        return schema
    for node in call.asked_by.nodes if call.asked_by else ():
        if schema := _offered(node, call.name):
            return schema
    return None


def _offered(model: Node, tool: str | None) -> str | None:
    span = model.span
    if listed := model.first(model.keys.definitions):
        return _schemas(listed).get(tool)
    for index in range(_MAX_INDEXED):
        if one := span.first((f"llm.tools.{index}.tool.json_schema",)):
            if schema := _schemas(one).get(tool):
                return schema
        elif (name := span.text(f"llm.request.functions.{index}.name")) is None:
            break
        elif name == tool:
            return _schemas(span.text(f"llm.request.functions.{index}.parameters")).get(None)
    return None


def schemas_in(tools: Any) -> dict[str | None, str]:
    """By tool name, from the `tools` of a request to any model API."""
    flat: list[Any] = []
    for tool in tools if type(tools) is list else ():
        if type(tool) is dict and type(spec := tool.get("toolSpec")) is dict and type(spec.get("inputSchema")) is dict:
            flat.append({"name": spec.get("name"), "parameters": spec["inputSchema"].get("json")})
        elif type(tool) is dict:
            declared = tool.get("functionDeclarations") or tool.get("function_declarations")
            flat += declared if type(declared) is list else [tool]
    return _read(flat)


def _schemas(recorded: Any) -> dict[str | None, str]:
    """By tool name. A bare schema has none."""
    return _read_cached(recorded) if type(recorded) is str and len(recorded) < _MAX_CACHED else _read(recorded)


def _read(recorded: Any) -> dict[str | None, str]:
    value = parsed(recorded)
    found: dict[str | None, str] = {}
    for entry in map(parsed, value if type(value) is list else [value]):
        if type(entry) is not dict:
            continue
        entry = entry["function"] if type(entry.get("function")) is dict else entry
        name = entry["name"] if type(entry.get("name")) is str else None
        keys = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
        schema = next((entry[key] for key in keys if key in entry), None) if name else entry
        if type(schema) is dict and schema.get("type") == "object":
            found[name] = msgspec.json.encode(schema).decode()
    return found


# Every run of an agent offers the same tools.
_read_cached: Final = lru_cache(512)(_read)
