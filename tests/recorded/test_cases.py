"""Small files as other tools wrote them."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import trajeval

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    ("name", "call", "query", "answer"),
    [
        ("anthropic-messages", ("issue_refund", {"order_id": "45678"}), "Please refund order 45678.", "Done."),
        ("openai-messages", ("issue_refund", {"order_id": "45678"}), "Please refund order 45678.", "Done."),
        ("atif", ("catalog", {"q": "lamp"}), "Find lamps.", "Three lamps."),
        ("console-exporter", ("catalog", None), None, None),
        ("jaeger-api-v3", ("get_order", {"order_id": "45678"}), "Please refund order 45678.", "Done."),
        ("phoenix-spans", ("issue_refund", {"txn_id": "T905166", "amount": 150}), "Refund T905166", "Refunded."),
        ("phoenix-otlpv1", ("issue_refund", {"txn_id": "T905166", "amount": 150}), "Refund T905166", "Refunded."),
    ],
)
def test_it_is_read_when_named_and_within_a_folder(name, call, query, answer, tmp_path):
    for place in (shutil.copy(CASES / f"{name}.json", tmp_path), tmp_path):
        [run] = trajeval("show", place, "--format", "json").objects
        assert [(step["name"], step["args"]) for step in run["steps"] if step["kind"] == "tool_call"] == [call]
        assert (run["query"], run["final_answer"]) == (query, answer)


def test_a_trace_that_tempo_cut_is_inconclusive(caplog):
    [verdict] = trajeval("check", CASES / "tempo-says-partial.json", "--format", "json").objects
    assert verdict["status"] == "inconclusive"
    assert "only part of the trace: too large" in caplog.text


def test_an_eval_set_is_refused_as_what_it_is():
    done = trajeval("show", CASES / "eval-set-is-not-a-run.json")
    [line] = done.errors.splitlines()
    assert (done.status, "found an ADK eval set" in line) == (2, True)
