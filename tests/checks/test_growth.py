"""Work grows in step with a run's length. Calls are counted, since time is noisy; `make bench-growth` times it."""

import cProfile
import random
import sys

import pytest

from otel_trajeval.checks.analysis import results
from otel_trajeval.checks.analysis.word_search import SearchedText, find_word
from otel_trajeval.dialects.transcripts import read_transcript
from tests.support.goldens import evaluator_with, golden
from tests.support.long_runs import GOLDEN, POLICY, SHAPES, long_run
from tests.support.policies import call, evaluator_for, typed
from tests.support.spans import agent, answers, asks, model, read, says, tool


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_spans_are_about_four_times_the_work(shape):
    evaluator = evaluator_with(golden(*GOLDEN["steps"], expect=GOLDEN["expect"]), policy=POLICY)

    def work(spans):
        with cProfile.Profile() as reading:
            run = read(*long_run(shape, spans))
        with cProfile.Profile() as checking:
            verdict = evaluator.evaluate(run)
        assert len(run.steps) >= spans - 1
        assert "raised" not in [finding.about for finding in verdict.findings]
        return [sum(entry.callcount for entry in each.getstats()) for each in (reading, checking)]

    work(10)  # what is done only once
    for small, large in zip(work(100), work(400), strict=True):
        assert large < 5 * small


def test_the_index_of_a_long_run_gives_what_a_scan_gives():
    chance = random.Random(0)

    def text(pieces):
        return "".join(chance.choices(["a", "Bc", "1", "23", "-", " ", "\\", "\\n", "é", "@"], k=pieces))

    whole = text(300).lower()
    indexed, answers = SearchedText(whole), set()
    for _ in range(5000):
        value, start = text(chance.randint(1, 4)).lower(), chance.randrange(len(whole))
        expected = find_word(value, whole, start)
        assert indexed.find(value, start) == expected
        answers.add(expected >= 0)
    assert answers == {True, False}


def work_of_checking(run, policy):
    evaluator = evaluator_for(policy)
    with cProfile.Profile() as profile:
        verdict = evaluator.evaluate(run)
    assert "raised" not in [finding.about for finding in verdict.findings]
    return sum(entry.callcount for entry in profile.getstats())


def test_a_write_costs_the_same_however_much_was_read_before_it():
    def work(lines, writes):
        page = "".join(f"The order of 17 items in row {line} is with the team. " for line in range(lines))
        reads = [call("look", {"page": number}, page) for number in range(3)]
        posts = [call("send", {"to": "the team", "count": 17, "id": f"n{number}"}) for number in range(writes)]
        return work_of_checking(typed(*reads, *posts, query="Go on"), {"tools": {"send": {"effect": "write"}}})

    assert work(30, 30) - work(30, 10) < 1.5 * (work(1, 30) - work(1, 10))


def lines_run(work):
    """A loop that calls nothing shows in no profile."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(None)
    return count


def _batch(size):
    """Calls that were asked for at once, whose results come last first."""
    calls = [(f"c{number}", "look", {"id": number}) for number in range(size)]
    return calls, [answers(call_id, "ok") for call_id, _, _ in reversed(calls)]


def _in_the_next_input(size):
    calls, shown = _batch(size)
    return read(agent(1, None, "desk"), model(2, 1, [ASKED], asks(*calls)), model(3, 1, [ASKED, asks(*calls), *shown]))


def _in_the_history(size):
    calls, shown = _batch(size)
    spans = [tool(number + 2, 1, "look", args) for number, (_, _, args) in enumerate(calls)]
    return read(agent(1, None, "desk"), *spans, model(size + 2, 1, [ASKED, *map(asks, calls), *shown]))


def _in_a_transcript(size):
    calls = [{"id": f"c{n}", "function": {"name": "look", "arguments": "{}"}} for n in range(size)]
    shown = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in reversed(calls)]
    return read_transcript([{"role": "assistant", "tool_calls": calls}, *shown]).run


ASKED = says("user", "Go on")


@pytest.mark.parametrize("run_of", [_in_the_next_input, _in_the_history, _in_a_transcript])
def test_results_are_paired_in_linear_time_in_any_order(run_of):
    assert [step.output for step in run_of(5).steps if step.kind == "tool_call"] == ["ok"] * 5
    assert lines_run(lambda: run_of(240)) < 4.4 * lines_run(lambda: run_of(60))


def test_a_stretch_of_spaces_in_a_result_is_tried_only_from_its_start():
    assert results._SPELLING.match("{a   }", 2)
    assert not results._SPELLING.match("{a   }", 3)
