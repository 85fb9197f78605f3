"""Real frameworks' traces against what their tools and model server logged."""

import json
from functools import cache

import pytest

from otel_trajeval.recorded.runs import check_runs
from tests.support.policies import evaluator_for, failures
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES, label, scenario_of, truth_of

WRONG_RUNS = {"loop": {"repeated_tool_call"}, "unauthorised": {"unauthorised_tool"}}
WRONG_TURNS = {("double_refund", 2): {"duplicate_effect"}, ("skipped_lookup", 2): {"missing_prerequisite"}}
CHAT_POLICY = {"tools": {"issue_refund": {"effect": "write", "requires": ["get_order"]}}}


@cache
def only_run(path):
    [pair] = check_runs([path], evaluator_for(DESK_POLICY))
    return pair


def test_every_recording_is_here():
    assert (len(TRACES), sum(len(truth_of(path)["turns"]) for path in CONVERSATIONS)) == (80, 37)


@pytest.mark.parametrize("path", TRACES, ids=label)
def test_a_run_reads_as_it_happened(path):
    (run, _), truth = only_run(path), truth_of(path)
    hidden = set(truth["unrecoverable"])
    if scenario_of(path) == "no_content":
        hidden |= {"args", "query", "final_answer"}
    fields = [field for field in ("actor", "name", "args", "error") if field not in hidden]
    seen = [
        {"actor": step.actor, "name": step.name, "args": step.args, "error": bool(step.error)}
        for step in run.steps
        if step.kind == "tool_call"
    ]
    got, want = ([[call[field] for field in fields] for call in calls] for calls in (seen, truth["tool_calls"]))
    if scenario_of(path) == "parallel":
        got, want = sorted(got, key=json.dumps), sorted(want, key=json.dumps)

    facts = {
        "tool_calls": (got, want),
        "llm_calls": (sum(step.kind == "llm_call" and not step.error for step in run.steps), truth["llm_calls"]),
        "tokens": ((run.input_tokens, run.output_tokens), (truth["input_tokens"], truth["output_tokens"])),
        "run_failed": (run.failed, truth["run_failed"]),
        "final_answer": (run.final_answer and run.final_answer.strip(), truth["final_answer"]),
        "query": (truth["query"] in (run.query or ""), True),
    }
    assert {name: pair for name, pair in facts.items() if name not in hidden and pair[0] != pair[1]} == {}


@pytest.mark.parametrize("path", TRACES, ids=label)
def test_a_run_is_accused_of_what_it_did_and_no_more(path):
    _, verdict = only_run(path)
    assert failures(verdict) == WRONG_RUNS.get(scenario_of(path), set())
    if scenario_of(path) not in (*WRONG_RUNS, "crash", "no_content"):
        assert (verdict.status, verdict.findings) == ("pass", [])


@pytest.mark.parametrize("path", CONVERSATIONS, ids=label)
def test_each_turn_of_a_conversation(path):
    checked = {run.trace_id: (run, verdict) for run, verdict in check_runs([path], evaluator_for(CHAT_POLICY))}
    turns = truth_of(path)["turns"]
    lacks_evidence = scenario_of(path) == "long_chat" or any(turn["unrecoverable"] for turn in turns)
    for number, turn in enumerate(turns, 1):
        run, verdict = checked[turn["trace_id"]]
        executed = [{"name": step.name, "args": step.args} for step in run.steps if step.kind == "tool_call"]
        for field, value in {"executed": executed, "paused": run.paused, "query": run.query}.items():
            if field not in turn["unrecoverable"] and turn[field] is not None:
                assert value == turn[field], (number, field)
        assert failures(verdict) == WRONG_TURNS.get((scenario_of(path), number), set())
        assert verdict.status != "inconclusive" or lacks_evidence
