"""Tools' schemas as providers write them."""

import json
import random

import jsonschema_rs
import pytest

from otel_trajeval.policy.recorded_schemas import recorded_schema
from tests.support.policies import call, levels, typed, verdict_of

AHEAD = {"pattern": "^(?=.*a)"}  # the linear-time engine cannot run it


def allows(schema, value):
    run = typed(call("book", {"x": value}, schema={"type": "object", "properties": {"x": schema}}))
    return "invalid_arguments" not in levels(verdict_of({}, run))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "nullable": True}, [None, "a"], [1]),
        ({"type": "string", "enum": ["a"], "x-nullable": True}, [None], ["b"]),
        ({"allOf": [{"type": "integer"}], "nullable": True}, [None, 1], ["a"]),
        ({"type": "string", "default": None}, [None], [1]),
        ({"type": "string", "default": None, "nullable": None}, ["a"], [None]),
        ({"pattern": r"^\w+$"}, ["order", "zamówienie"], ["two words"]),
        ({"type": "string", "nullable": False}, ["a"], [None]),
        ({"type": "ARRAY", "items": {"type": "INTEGER"}, "min_items": "1", "maxItems": "2"}, [[1]], [[], ["a"]]),
        ({"type_": "ARRAY", "max_items": "0", "enum": [], "any_of": None}, [[1]], ["a"]),
        ({"type": "TYPE_UNSPECIFIED", "any_of": [{"type": "STRING"}, {"type": "NULL"}]}, ["a", None], [1]),
        ({"type": "INTEGER", "format": "enum", "enum": ["101", "201"]}, [101], [7]),
        ({"type": "OBJECT", "properties": {"min_items": {"type": "STRING"}}}, [{}], [{"min_items": 1}]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [0.5], [0]),
        ({"type": "number", "maximum": 9, "exclusiveMaximum": False}, [9], [10]),
        ({"items": [{"type": "string"}], "additionalItems": False}, [["a"]], [[1], ["a", "b"]]),
        ({"dependencies": {"card": ["cvc"]}}, [{}], [{"card": 1}]),
        ({"type": "string", **AHEAD}, ["a"], [1]),
        ({"type": "str", "required": True, "minLength": 2}, ["ab"], ["a"]),
        ({"type": "string", "not": AHEAD}, ["b"], [1]),
        ({"oneOf": [{"type": "string", **AHEAD}, {"const": "b"}]}, ["b"], [1]),
        ({"type": "string", "if": AHEAD, "then": {"minLength": 9}}, ["b"], [1]),
        ({"patternProperties": {"^(?!_)": {}}, "additionalProperties": False, "required": ["a"]}, [{"a": 1}], [{}]),
        ({"$ref": "https://schemas.example/a.json", "type": "string"}, ["a"], [1]),
        ({"$ref": "#/components/schemas/Gone", "type": "string"}, ["a"], [1]),
    ],
)
def test_a_recorded_schema_means_what_its_provider_meant(schema, good, bad):
    assert [allows(schema, value) for value in good + bad] == [True] * len(good) + [False] * len(bad)


def test_references_and_formats_survive_the_translation():
    node = {
        "type": "OBJECT",
        "nullable": True,
        "properties": {"next": {"ref": "#/defs/Node"}, "to": {"format": "email"}},
    }
    written = {"$schema": "http://json-schema.org/draft-07/schema#", "defs": {"Node": node}, "ref": "#/defs/Node"}
    schema = recorded_schema(json.dumps(written))
    values = [{"next": {"next": None}}, {"next": {"next": 1}}, {"to": "nobody"}]
    assert [bool([*schema.faults(value)]) for value in values] == [False, True, True]


def test_leaving_out_a_pattern_refuses_nothing_that_the_schema_allows():
    chance = random.Random(0)
    leaves = [AHEAD, {"type": "string"}, {"minLength": 2}, {"type": "object"}, {"$ref": "#/$defs/a"}, {"const": "b"}]

    def schema(depth):
        if depth == 0:
            return chance.choice(leaves)
        one, two = schema(chance.randrange(depth)), schema(chance.randrange(depth))
        forms = [{keyword: [one, two]} for keyword in ("allOf", "anyOf", "oneOf")]
        forms += [{"not": one}, {"if": one, "then": two, "else": one}, {"contains": one, "maxContains": 1}]
        forms += [{"patternProperties": {"^(?=a)": one}, rest: two} for rest in ("additionalProperties", "not")]
        forms += [{"allOf": [one], "unevaluatedProperties": False}, {"properties": {"a": one}, "propertyNames": two}]
        return chance.choice(forms)

    refused = 0
    for _ in range(300):
        written = schema(3) | {"$defs": {"a": AHEAD}}
        full, read = jsonschema_rs.validator_for(written), recorded_schema(json.dumps(written))
        for value in ("a", "b", "bb", 1, ["a", "b"], {"a": "b"}, {"b": "a"}):
            if [*read.faults(value)]:
                refused += 1
                assert not full.is_valid(value), (written, value)
            elif "(?=" not in json.dumps(written | {"$defs": 0}) and "$ref" not in json.dumps(written):
                assert full.is_valid(value), (written, value)
    assert refused > 200
