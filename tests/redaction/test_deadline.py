"""Text that is slow to redact costs a bounded time, and none of it gets out."""

import asyncio
import itertools
from types import SimpleNamespace

import msgspec
import pytest

from otel_trajeval.history import RowBuilder
from otel_trajeval.judges.judge import JudgeError
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Finding, Verdict
from otel_trajeval.redaction import deadline
from otel_trajeval.redaction.redactor import Redactor
from tests.support.policies import evaluator_for
from tests.support.spans import agent, read, tool

SECRET = "Tr0ub4dor77"
SLOW = "pin " * 20_000


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each look at it takes a quarter of a second."""
    looks = itertools.count(0, 0.25)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(thread_time=lambda: next(looks)))
    return looks


def slow_run():
    """Only the end of the slow text shows that the first call holds a secret."""
    return read(
        agent(1, None, "desk"),
        tool(2, 1, "files.read", {"line": SECRET}),
        tool(3, 1, "fetch", {}, f"{SLOW} password={SECRET}"),
    )


@pytest.mark.parametrize("unit", ["pin ", '"token":{', "a@b.co ", "415 555 0100 x ", "a" * 40 + " ", "curl -u a:b "])
def test_one_long_text_is_given_up_part_of_the_way(clock, unit):
    assert Redactor("key", {}).text(unit * 20_000).startswith("<withheld:")
    assert next(clock) < 4


def test_a_kept_run_has_its_path_and_no_content():
    kept = evaluator_for({}).redacted(slow_run())
    assert [step.name for step in kept.steps] == ["desk", "files.read", "fetch"]
    assert "withheld" in kept.structural_gaps
    assert SECRET not in (stored := msgspec.json.encode(kept).decode()) and "pin" not in stored


def test_a_finding_keeps_its_identity_and_loses_its_message():
    finding = Finding(check="flow", level="critical", message=f"it sent '{SECRET}'", tool="files.read", steps=[2])
    verdict = Verdict(trace_id="1", status="fail", safety_pass=False, findings=[finding], conversation_id="chat-no-17")
    Redactor("key", {}).verdict(verdict, slow_run())
    assert (finding.identity, verdict.conversation_id) == ("flow:critical::files.read:", "chat-no-17")
    assert finding.message == "its message is withheld, because redacting the run took too long"


def test_the_names_of_a_row_share_one_limit_and_the_next_row_has_its_own():
    evaluator = evaluator_for({})
    builder = RowBuilder(evaluator)

    def last_tool(*names):
        run = read(agent(1, None, "desk"), *(tool(number, 1, name, {}) for number, name in enumerate(names, 2)))
        return builder.row(run, Verdict(trace_id="1", status="pass", safety_pass=True)).tools[-1]

    assert last_tool(*(f"{'pin ' * 300}{number}" for number in range(20)), "files.read").startswith("<withheld:")
    assert last_tool("files.read") == "files.read"


def test_the_time_that_grading_takes_does_not_count(clock):
    run = read(agent(1, None, "desk"), tool(2, 1, "fetch", {}, "pin " * 300))
    masks = evaluator_for({}).masks(run)
    assert "withheld" not in masks.redacted_run.gaps
    next(itertools.islice(clock, 1000, None))
    assert masks.redacted("note", "pin " * 301) == "pin " * 301


def test_a_model_judge_does_not_score_what_it_cannot_see():
    evaluator, run = evaluator_for({}), slow_run()
    judge = SimpleNamespace(name="never called", rubric="", prompt=None)
    runner = JudgeRunner(JudgeSettings(), evaluator, judge=judge)
    with pytest.raises(JudgeError, match="withheld"):
        asyncio.run(runner.judge(runner.prepare(evaluator.redacted(run), evaluator.evaluate(run))))
