"""A run that is too large to read whole is cut. That never makes it pass, and never accuses it of anything."""

import json
import random
import subprocess
import sys
from functools import partial

import pytest

from otel_trajeval.dialects import read_bounded, read_run
from otel_trajeval.dialects.bounded import Bounds
from otel_trajeval.model import Gap
from otel_trajeval.otlp import otlp_json, split
from tests.dialects.test_damage import EVALUATOR, RUNS, spans_in
from tests.support import large_runs
from tests.support.policies import failures, levels, verdict_of
from tests.support.recordings import label
from tests.support.spans import agent, log_record, logs_request, model, request, says, tool

SMALL = Bounds(for_values=20_000, cuts=(1024, 128), uncounted=0, held=0)
WRITES = {"tools": {"pay": {"effect": "write"}}}
LONG = "word " * 4000


def read(fragments, bounds=SMALL):
    return read_bounded(bytes(16), iter(fragments), partial(read_run, bytes(16)), bounds).run


def run_of(*spans, bounds=SMALL):
    return read(map(request, [agent(1, None, "desk"), *spans]), bounds)


@pytest.mark.slow
@pytest.mark.parametrize("path", RUNS[::7], ids=label)
def test_a_recording_reads_the_same_when_it_fits_and_fails_for_nothing_new_when_it_does_not(path):
    groups = [
        {"resource": r, "scopeSpans": [{"scope": scope, "spans": [span]}]} for _, r, scope, span in spans_in(path)
    ]
    fragments = [otlp_json.to_protobuf("traces", {"resourceSpans": [group]}) for group in groups]
    whole = read(fragments, Bounds(uncounted=1 << 30))
    assert read(fragments, Bounds(uncounted=0)) == whole
    for bounds in (SMALL._replace(for_values=4000), SMALL._replace(for_values=1 << 30, for_attributes=9000)):
        run = read(fragments, bounds)
        verdict = EVALUATOR.evaluate(run)
        assert verdict.status != "pass"
        assert failures(verdict) <= failures(EVALUATOR.evaluate(whole))
        # A retried export and another order of arrival change nothing.
        assert read(random.Random(0).sample(fragments * 2, 2 * len(fragments)), bounds) == run


def test_the_longest_values_are_cut_and_the_verdict_says_so():
    run = run_of(tool(2, 1, "look", {"id": 1}, LONG), tool(3, 1, "pay", {"note": LONG}), tool(4, 1, "look", {"id": 2}))
    assert [(step.args, step.output, step.is_cut is True) for step in run.steps[1:]] == [
        ({"id": 1}, LONG[:1024], True),
        (None, "ok", False),
        ({"id": 2}, "ok", False),
    ]
    verdict = verdict_of({}, run)
    assert verdict.status == "inconclusive"
    assert "too large to be read whole" in verdict.findings[-1].message


def test_a_cut_run_still_fails_for_what_it_shows():
    run = run_of(tool(2, 1, "wipe", {}, LONG))
    assert levels(verdict_of({"agents": {"desk": {"tools": []}}}, run))["unauthorised_tool"] == "critical"


def test_what_is_never_read_costs_nothing():
    assert Gap.TOO_LARGE not in run_of(tool(2, 1, "look", {}, "ok", {"debug.dump": LONG})).gaps


@pytest.mark.slow
@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    "calls",
    [
        [({"note": LONG + "a"}, "ok"), ({"note": LONG + "b"}, "ok")],
        [({"id": 1}, {"content": LONG, "isError": True}), ({"id": 1}, "ok")],
        [({"id": 1}, {"log": LONG, "error": "declined"}), ({"id": 1}, "ok")],
    ],
)
def test_writes_that_differ_or_fail_after_the_cut_are_no_duplicates(calls, as_table):
    keys = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
    spans = [
        tool(n, 1, "pay", *call, dict(zip(keys, call, strict=True)) if as_table else None)
        for n, call in enumerate(calls, 2)
    ]
    assert "duplicate_effect" not in failures(verdict_of(WRITES, run_of(*spans, bounds=Bounds())))
    assert verdict_of(WRITES, run_of(*spans)).status == "inconclusive"


def test_results_that_differ_after_the_cut_are_no_loop():
    run = run_of(*(tool(n, 1, "look", {"id": 1}, f"{LONG} {'abcdefgh'[n]}") for n in range(2, 8)))
    assert verdict_of({}, run).status == "inconclusive"


def test_an_earlier_state_does_not_stand_in_for_one_that_was_cut():
    states = [json.dumps({"paid": False}), json.dumps({"paid": True, "log": LONG})]
    assert run_of(*(tool(n, 1, "look", extra={"trajeval.state": one}) for n, one in enumerate(states, 2))).state is None


def test_content_in_log_records_is_counted_too():
    def run_with(answer):
        logs = split("logs", logs_request(log_record(2, "gen_ai.choice", {"message": {"content": answer}})))
        return read([request(agent(1, None, "desk"), model(2, 1, [says("user", "Hi")])), logs.fragments[0].data])

    assert run_with("Hello").final_answer == "Hello"
    assert Gap.TOO_LARGE in run_with(LONG).gaps


def test_a_run_none_of_whose_spans_fit_is_still_a_run():
    assert verdict_of({}, run_of(bounds=SMALL._replace(for_attributes=1))).status == "inconclusive"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("shape", ["40 results of 5 MB with an emoji", "one result of 5 MB, replayed 20 times"])
def test_the_largest_runs_take_bounded_memory(shape, tmp_path):
    large_runs.store(shape, path := tmp_path / "run")
    found = json.loads(subprocess.check_output([sys.executable, "-m", large_runs.__name__, path], timeout=600))
    path.unlink()
    assert found["mib"] < 400
    assert (Gap.TOO_LARGE in found["gaps"]) == (shape in large_runs.CUT)
