"""One run's checks are bounded in time, and its findings in number."""

import re
import time

import pytest

from otel_trajeval.checks import Hit, check
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Document
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import Library
from otel_trajeval.policy.time_budget import time_budgets
from tests.support.policies import call, levels, typed, verdict_of


def spin():
    while True:
        try:  # noqa: SIM105
            sum(range(100))
        except Exception:
            pass


@pytest.mark.slow
@pytest.mark.parametrize("work", [spin, lambda: time.sleep(1000), lambda: re.match(r"(a+)+$", "a" * 100 + "b")])
def test_a_check_that_passes_its_time_budget_is_unknown_and_the_others_still_run(work):
    @check("authority", "critical")
    def stuck(run, settings):
        if run.trajectory.query == "hard":
            work()
        yield Hit("seen")

    policy = {"checks": {"stuck": {"time_budget": "250ms"}}, "rules": [{"name": "after", "deny": "true"}]}
    evaluator = Evaluator(CheckSet(Document("policy", policy), [stuck]), Library([]))
    with time_budgets():
        hard, easy = (evaluator.evaluate(typed(call("look"), query=query)) for query in ("hard", "easy"))
    assert (levels(hard), hard.safety_pass) == ({"stuck": "unknown", "after": "fail"}, None)
    assert "time_budget of 0.25 s" in hard.findings[0].message
    assert levels(easy) == {"stuck": "critical", "after": "fail"}


def test_findings_are_capped_with_a_count_and_every_check_keeps_one():
    policy = {
        "agents": {"desk": {"tools": ["look"]}},
        "rules": [{"name": "noted", "deny": 'step.name == "look"', "level": "warn"}],
    }
    calls = [call(f"invented_{number}", actor="desk") for number in range(300)]
    verdict = verdict_of(policy, typed(*calls, call("look", actor="desk")))
    named = [finding for finding in verdict.findings if finding.check == "unauthorised_tool"]
    assert (len(verdict.findings), verdict.status, levels(verdict)["noted"]) == (100, "fail", "warn")
    assert len(named) + verdict.omitted_findings == 300
    assert named[-1].message.endswith(f"; {verdict.omitted_findings} more findings of this check are left out")
    assert len(verdict.structural_flags) <= 110
    assert "noted" in [flag.partition(":")[0] for flag in verdict.structural_flags]
