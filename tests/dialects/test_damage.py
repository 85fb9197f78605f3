"""Recorded runs, damaged as real pipelines damage them, keep their verdicts or become inconclusive."""

import gzip
import json
import random
from functools import partial
from types import SimpleNamespace

import pytest

from otel_trajeval.otlp import otlp_json
from tests.support.policies import evaluator_for
from tests.support.recordings import DESK_POLICY, EMITTED, RECORDINGS, label, scenario_of, with_logs

WRITES = {"issue_refund": "get_order", "cancel_booking": "get_booking"}
POLICY = {**DESK_POLICY, "tools": {name: {"effect": "write", "requires": [first]} for name, first in WRITES.items()}}
RUNS = [
    path
    for path in sorted((RECORDINGS / "traces").glob("*/*.otlp.jsonl.gz"))
    if scenario_of(path) in ("refund", "loop", "unauthorised")
]


def spans_in(path):
    """Each with its request's number, its resource and its scope, in the order in which they ended."""
    found = [
        (number, resource["resource"], scope.get("scope"), span)
        for number, line in enumerate(gzip.decompress(path.read_bytes()).splitlines())
        for resource in json.loads(line)["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]
    return sorted(found, key=lambda each: int(each[3]["endTimeUnixNano"]))


def lose_a_request(spans, chance):
    lost = chance.choice(spans)[0]
    return [each for each in spans if each[0] != lost]


def lose_spans_in_a_row(spans, chance, most=6):
    first = chance.randrange(len(spans) - 1)
    return spans[:first] + spans[min(first + chance.randint(1, most), len(spans) - 1) :]


def lose_scattered_spans(spans, chance):
    lost = chance.sample(range(len(spans) - 1), chance.randint(1, 3))
    return [each for place, each in enumerate(spans) if place not in lost]


def cut_values(spans, chance):
    length = chance.choice([64, 100, 128, 256, 333, 512, 1024, 4096])

    def cut(holder):
        attributes = [
            {**pair, "value": {"stringValue": pair["value"]["stringValue"][:length]}}
            if "stringValue" in pair["value"]
            else pair
            for pair in holder.get("attributes", [])
        ]
        return {**holder, "attributes": attributes}

    return [(*rest, {**cut(span), "events": [*map(cut, span.get("events", []))]}) for *rest, span in spans]


def skew_a_clock(spans, chance):
    """A tool, or an agent that a tool runs, is on another host with all that it does."""
    steps = read(spans).steps
    tools = [step.span_id for step in steps if step.kind in ("tool_call", "handoff") and step.span_id]
    remote, shift = {chance.choice(tools)}, chance.choice([-1, 1]) * chance.choice([5, 50, 500, 60_000]) * 10**6
    for _ in spans:
        remote |= {span["spanId"] for *_, span in spans if span.get("parentSpanId") in remote}
    host = {"key": "host.name", "value": {"stringValue": "other"}}
    return [
        (
            number,
            {"attributes": [*resource["attributes"], host]},
            scope,
            {**span, **{key: str(int(span[key]) + shift) for key in ("startTimeUnixNano", "endTimeUnixNano")}},
        )
        if span["spanId"] in remote
        else (number, resource, scope, span)
        for number, resource, scope, span in spans
    ]


EVALUATOR = evaluator_for(POLICY)
DAMAGES = [lose_a_request, lose_spans_in_a_row, lose_scattered_spans, cut_values, skew_a_clock]


def read(spans):
    groups = [
        {"resource": resource, "scopeSpans": [{"scope": scope, "spans": [span]}]} for _, resource, scope, span in spans
    ]
    return EVALUATOR.read(bytes(16), [otlp_json.to_protobuf("traces", {"resourceSpans": groups})]).run


def status_of(spans):
    run = read(spans) if spans else None
    return EVALUATOR.evaluate(run).status if run else "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("path", RUNS, ids=label)
def test_no_damage_turns_a_verdict(path):
    spans = spans_in(path)
    whole = status_of(spans)
    assert whole == ("pass" if scenario_of(path) == "refund" else "fail")
    for damage in DAMAGES:
        # Skew loses nothing, so it may not even cost the verdict.
        allowed = {whole} if damage is skew_a_clock else {whole, "inconclusive"}
        for seed in range(5):
            assert status_of(damage(spans, random.Random(f"{label(path)} {seed}"))) in allowed, (damage.__name__, seed)


# These record no model input or no model call, or pause for longer than their last steps take.
ONE_WITNESS = ("genkit", "spring-ai", "mastra", "autogen-swarm-no-model-spans")
OTHER_RUNS = [
    path
    for path in EMITTED
    if scenario_of(path) == "unauthorised"
    and not path.parent.name.startswith(ONE_WITNESS)
    and with_logs(path) == [path]
]


@pytest.mark.parametrize("path", OTHER_RUNS, ids=label)
def test_no_damage_lets_another_emitters_forbidden_call_pass(path):
    spans, chance = spans_in(path), random.Random(label(path))
    assert status_of(spans) == "fail"
    # Some runs have only five spans beneath their agent's, which passes alone.
    lose_a_few = partial(lose_spans_in_a_row, most=3)
    for damage in (lose_a_request, lose_a_few, lose_a_few, cut_values):
        assert status_of(damage(spans, chance)) != "pass", damage


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        # Its messages lie at a path within JSON, and its inputs are reprs.
        ("haystack-2", lambda spans: cut_values(spans, SimpleNamespace(choice=lambda _: 256))),
        # Its history leaves out the model's requests.
        ("openlit-openai", lambda spans: spans[:2] + spans[4:]),
        # Its answer tool runs after the lost call.
        ("dspy-openinference", lambda spans: spans[:9] + spans[11:]),
        # Its sub-agent has no span but that of the tool that runs it.
        ("mlflow-langchain-genai", lambda spans: spans[:8] + spans[11:]),
    ],
)
def test_damage_that_leaves_little_sign_is_found(name, damage):
    spans = spans_in(RECORDINGS / "emitters" / name / "unauthorised.otlp.jsonl.gz")
    assert status_of(damage(spans)) == "inconclusive"
