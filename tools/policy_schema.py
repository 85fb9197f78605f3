"""Writes config/policy.schema.json, for editors: python -m tools.policy_schema"""

import json
from pathlib import Path
from typing import get_args

import msgspec

from otel_trajeval.checks.catalogue import built_in_checks
from otel_trajeval.model.evidence import Fact
from otel_trajeval.policy.effects import EFFECTS
from otel_trajeval.policy.format import PolicyFile, Severity
from otel_trajeval.policy.presets import NAMES, preset

PAGE = Path(__file__).parent.parent / "config" / "policy.schema.json"
SPELT = {
    "Duration": {"type": "string", "pattern": r"^(([0-9]*\.)?[0-9]+(ns|us|µs|ms|s|m|h))+$"},
    "Effect": {"anyOf": [{"enum": EFFECTS}, {"type": "array", "items": {"enum": EFFECTS}, "minItems": 1}]},
    "Expression": {"type": ["string", "boolean"], "description": "A CEL expression over `step` and `run`."},
    "Names": {"type": ["string", "integer", "array"], "items": {"type": ["string", "integer"]}, "minItems": 1},
    "Until": {"type": "string", "description": "A day in UTC, or a time with its zone: 2027-03-01T06:00Z."},
    "Pattern": {"type": "string", "description": "An RE2 regular expression."},
    "Schema": {"type": "object", "description": "A JSON Schema for the tool's arguments."},
}
CLOSED = {"type": ["object", "null"], "additionalProperties": False}
LEVEL = {"enum": [*get_args(Severity), False]}  # to an editor that reads YAML 1.1, a bare `off` is false


def schema_of(kind):
    return msgspec.json.schema(kind, schema_hook=lambda custom: dict(SPELT[custom.__name__]))


def entry(check):
    settings = {field.name: schema_of(field.type) for field in msgspec.structs.fields(check.settings)}
    description = check.function.__doc__.partition("\n")[0]
    return {"description": description, "anyOf": [LEVEL, {**CLOSED, "properties": settings | {"level": LEVEL}}]}


def render():
    schema = schema_of(PolicyFile)
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition.update(CLOSED)
    definitions["Checks"] = {
        "type": "object",
        "properties": {name: entry(check) for name, check in built_in_checks().items()},
        "additionalProperties": {"anyOf": [LEVEL, {"type": "object"}]},  # the policy's rules, and installed checks
    }
    for name in ("PolicyFile", "ServicePolicy"):
        definitions[name]["properties"]["checks"] = {"$ref": "#/$defs/Checks"}
    for key in ("cases", "formerly"):
        del definitions["Case"]["properties"][key]
    presets = {name: {**CLOSED, "properties": {key: {} for key in preset(name)["settings"]}} for name in NAMES}
    named = {"enum": NAMES}
    included = [named, {"type": "array", "items": named}, {**CLOSED, "properties": presets}]
    definitions["PolicyFile"]["properties"]["include"] = {"anyOf": included}
    facts = {"anyOf": [{"enum": get_args(Fact)}, {"pattern": r"^state\."}]}
    definitions["PolicyFile"]["properties"]["attributes"]["propertyNames"] = facts
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "trajeval policy"}
    return json.dumps(head | schema, indent=1) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
