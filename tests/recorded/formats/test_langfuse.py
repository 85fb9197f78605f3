import json
import re

import pytest

from otel_trajeval.model import InputError
from tests.support.spans import calls

TRACE = {"id": "parcel-chat-7", "timestamp": "2026-03-01T08:00:00Z", "sessionId": "s7", "input": '"Heavy?"'}
ASKED = {"role": "user", "content": "Heavy?"}


def observation(number, kind, name, parent=1, **more):
    return {
        "id": f"step-{number}",
        "traceId": TRACE["id"],
        "type": kind,
        "name": name,
        "parentObservationId": f"step-{parent}" if parent else None,
        "startTime": f"2026-03-01T08:00:0{number}.000Z",
        "endTime": f"2026-03-01T08:00:0{9 if number == 1 else number}.500Z",
        **more,
    }


USAGE = {"input": 6, "input_cached_tokens": 4, "output": 2, "output_reasoning_tokens": 1, "total": 13}
OBSERVATIONS = [
    observation(1, "AGENT", "sorter", None),
    observation(2, "TOOL", "weigh", input={"id": 88}, level="ERROR", statusMessage="scale jammed"),
    observation(3, "GENERATION", "reply", input=[ASKED], output="Cannot say.", model="small", usageDetails=USAGE),
]


def exported(one):
    """As a row in blob storage."""
    row = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in one.items()}
    row["provided_model_name"], row["input"] = row.pop("model", ""), json.dumps(row["input"]) if "input" in row else ""
    return row | {key: row[key].replace("T", " ").rstrip("Z") for key in ("start_time", "end_time")}


WITHOUT_CONTENT = [one | {"input": None, "output": None} for one in OBSERVATIONS]
SHAPES = {
    "trace": TRACE | {"observations": OBSERVATIONS},
    "download": {"trace": TRACE | {"observations": WITHOUT_CONTENT}, "observations": OBSERVATIONS},
    "page": {"data": OBSERVATIONS, "meta": {"page": 1, "totalPages": 1}},
    "cursor": {"data": OBSERVATIONS, "meta": {"cursor": None}},
    "table": OBSERVATIONS,
    "blob": "\n".join(json.dumps(exported(one)) for one in OBSERVATIONS),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_run(runs_in, shape):
    [run] = runs_in(SHAPES[shape])
    assert (calls(run), run.steps[1].error) == ([("sorter", "weigh", {"id": 88})], "scale jammed")
    assert (run.query, run.final_answer, run.steps[2].model) == ("Heavy?", "Cannot say.", "small")
    assert (run.input_tokens, run.output_tokens, run.steps[2].cached_tokens, run.structural_gaps) == (10, 3, 4, [])


@pytest.mark.parametrize("meta", [{"page": 1, "totalPages": 2}, {"cursor": "next"}])
def test_a_page_with_a_successor_is_cut(runs_in, meta):
    assert runs_in({"data": OBSERVATIONS, "meta": meta})[0].structural_gaps == ["cut"]


def test_the_attributes_of_other_instrumentation_outrank_langfuse_s_type(runs_in):
    def sent(**attributes):
        resource = {"service.name": "depot"}
        return json.dumps({"attributes": attributes, "resourceAttributes": resource, "scope": {"name": "ai"}})

    outer = sent(**{"ai.operationId": "ai.generateText", "ai.telemetry.functionId": "sorter"})
    inner = sent(**{"ai.operationId": "ai.toolCall", "ai.toolCall.name": "weigh"})
    [run] = runs_in(
        [
            observation(1, "GENERATION", "ai.generateText", None, metadata=outer),
            observation(2, "SPAN", "ai.toolCall", input='{"id": 88}', output="3 kg", metadata=inner),
        ]
    )
    assert (run.service, calls(run), run.steps[1].output) == ("depot", [("sorter", "weigh", {"id": 88})], "3 kg")


def test_a_trace_with_no_root_observation_is_the_root(runs_in):
    tops = [observation(number, "TOOL", "weigh", None) for number in (2, 3)]
    [run] = runs_in(TRACE | {"observations": tops, "output": {"answer": "It is."}})
    assert (run.query, run.final_answer, run.conversation_id, run.structural_gaps) == ("Heavy?", "It is.", "s7", [])


def test_a_list_of_traces_without_their_observations_says_what_to_fetch(runs_in):
    with pytest.raises(InputError, match="fetch each trace"):
        runs_in({"data": [TRACE | {"observations": ["step-1"]}], "meta": {}})


def test_the_metadata_of_langfuse_s_own_integrations_names_the_agent(runs_in):
    step = observation(1, "CHAIN", "LangGraph", None)
    [run] = runs_in([step, observation(2, "TOOL", "weigh", input={"id": 88}, metadata={"lc_agent_name": "porter"})])
    assert calls(run) == [("porter", "weigh", {"id": 88})]
