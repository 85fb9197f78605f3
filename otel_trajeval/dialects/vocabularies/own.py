"""A team's own attributes: an entry of the policy's `spans` section, as a table."""

from collections.abc import Mapping
from typing import Any, Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SPAN_NAME, Conditions, Keys, Kinds, Vocabulary

OWN: Final = "the policy's spans"


def own_kinds(entry: Mapping[str, Any]) -> Kinds:
    def keys(field: str) -> Keys:
        return (entry[field],) if entry.get(field) else ()

    def conditions(field: str) -> Conditions:
        wanted = (entry.get(field) or {}).items()
        return tuple((key, str(value).lower() if type(value) is bool else str(value)) for key, value in wanted)

    when = conditions("when")
    title = dict(when).get(SPAN_NAME, "")
    prefix = title[:-1] if title.endswith("*") else ""
    name = keys("name") or ((SPAN_NAME,) if prefix else ())
    vocabulary = Vocabulary(
        OWN,
        prefix,
        agent_name=name,
        owner=keys("agent"),
        model=name if entry["kind"] == "model" else (),
        input_tokens=keys("input_tokens"),
        output_tokens=keys("output_tokens"),
        cached_tokens=keys("cached_tokens"),
        usage=keys("usage"),
        input=keys("input"),
        output=keys("output"),
        tool_name=name,
        call_id=keys("call_id"),
        arguments=keys("args"),
        result=keys("result"),
        failed=conditions("failed"),
        error_message=keys("error"),
        denied=conditions("denied"),
        source=name,
        search=keys("input"),
        documents=keys("output"),
    )
    return Kinds(when[0][0], {}, over_genai(vocabulary), when, otherwise=entry["kind"])
