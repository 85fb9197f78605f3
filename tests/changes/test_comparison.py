import random
from functools import cache

import pytest
from msgspec.structs import replace

from otel_trajeval.changes.comparison import compare
from otel_trajeval.changes.sample import Reservoir, Sample, observe
from otel_trajeval.model import Finding, Step
from tests.changes import agents
from tests.changes.agents import BANK, drop, fail, row_of, runs_of, sample_of


@cache
def before():
    return sample_of(runs_of(BANK, 600, "before"), "1.4")


def after(*changes, count=400, tasks=BANK, **options):
    return sample_of(runs_of(tasks, count, "after", *changes, **options), "1.5")


def kinds(result):
    return [(change.kind, change.mix) for change in result.changes]


def test_a_dropped_step_is_one_plain_sentence_with_examples():
    later = after(drop("fraud_check"))
    (change,) = compare(before(), later).changes
    assert change.message == "In 1.5, `issue_refund` follows `fraud_check` in 0% of runs; it was 100%."
    assert (change.kind, change.tools, change.before, change.after) == ("order", ["fraud_check", "issue_refund"], 1, 0)
    assert any("`fraud_check` is no longer called" in sentence for sentence in change.related)
    refunds = {run.trace_id for run in later.runs if "issue_refund" in run.calls}
    assert len(refunds.intersection(change.examples)) == 3
    assert all("fraud_check" in path.steps for path in change.paths_before)
    assert all("issue_refund" in path.steps and "fraud_check" not in path.steps for path in change.paths_after)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (agents.append("export", 0.05), "new_tool", "`export` is new"),
        (agents.rename("get_balance", "balance_v2", 0.4), "new_tool", "takes the place of `get_balance`"),
        (drop("send_receipt"), "tool_gone", "`send_receipt` is no longer called"),
        (fail("get_balance", 0.2), "tool_failures", "`get_balance` fails in"),
        (fail("get_transaction", 0.8, retries=2, ends_run=True), "tool_failures", "`get_transaction` fails in"),
        (agents.postpone("fraud_check"), "order", "`issue_refund` follows `fraud_check` in 0%"),
        (agents.reroute("cards", "general", 0.6), "routing", "`desk` hands off to `general`"),
        (agents.repeat("get_balance", 4, 0.4), "repeats", "`get_balance` is called"),
        (agents.spend(1.5), "tokens", "tokens on average"),
        (agents.spend(10, 0.1), "tokens", "tokens on average"),
        (agents.end(0.15, failed=True), "ending", "end in an error"),
        (agents.end(0.15, paused=True), "ending", "end paused"),
        (agents.edit(1, lambda steps: []), "length", "100% of runs call no tool"),
        (agents.lose_spans(0.2), "telemetry", "a span's parent never arrived"),
        (agents.end(0.5, gaps=["tokens"]), "telemetry", "lacks token counts"),
    ],
)
def test_one_cause_gives_one_report(change, kind, words):
    result = compare(before(), after(change))
    assert kinds(result) == [(kind, False)]
    assert words in result.changes[0].message
    assert result.changes[0].examples


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        (fail("issue_refund", 0.8), "tool_failures"),
        (agents.append("log", 1), "new_tool"),
        (agents.spend(2), "tokens"),
        (agents.lose_spans(0.1), "telemetry"),
    ],
)
def test_two_causes_give_two_reports(other, kind):
    assert sorted(kinds(compare(before(), after(drop("fraud_check"), other)))) == sorted(
        [("order", False), (kind, False)]
    )


def test_cost_and_findings_are_compared_but_not_findings_of_two_policies():
    runs = runs_of(BANK, 200, 0)
    found = [Finding(check="retry_storm", level="warn", message="")]

    def side(findings=(), **fields):
        return Sample([observe(row_of(run, findings, **fields), {}) for run in runs], len(runs))

    assert kinds(compare(side(cost=0.02), side(cost=0.05))) == [("cost", False)]
    assert kinds(compare(side(), side(found))) == [("finding", False)]
    assert kinds(compare(side(), side(found, policy_version="other"))) == []


def test_an_approval_is_a_step_that_can_be_dropped():
    def approve(steps):
        return [
            one
            for step in steps
            for one in [Step("approval", "desk", step.name)] * (step.name == "issue_refund") + [step]
        ]

    (change,) = compare(sample_of(runs_of(BANK, 400, 0, agents.edit(1, approve))), after()).changes
    assert "`issue_refund` follows `approval of issue_refund` in 0%" in change.message
    assert change.tools == ["issue_refund"]


def test_lost_spans_are_not_said_to_be_dropped_steps():
    (change,) = compare(before(), after(agents.lose_spans(0.25), count=800)).changes
    assert (change.kind, change.tools, change.related) == ("telemetry", [], [])


def test_a_gap_that_every_run_always_had_hides_no_change():
    gap = agents.end(1, gaps=["missing_parent"])
    result = compare(sample_of(runs_of(BANK, 300, 0, gap)), after(gap, drop("fraud_check")))
    assert kinds(result) == [("order", False)]


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("weights", [[10, 15, 50, 12, 15], [80, 0, 5, 5, 10]])
def test_another_mix_of_tasks_is_one_report_that_says_so(weights, labelled):
    earlier = sample_of(runs_of(BANK, 1800, 0, labelled=True)) if labelled else before()
    (change,) = compare(earlier, after(weights=weights, labelled=labelled)).changes
    assert change.mix
    assert change.message.endswith("A different mix of tasks could explain this.")


def test_a_new_task_is_a_mix_too():
    later = after(tasks={**BANK, "open": (30, "verify_identity open_account send_receipt")})
    assert kinds(compare(before(), later)) == [("new_tool", True)]


def test_a_former_name_is_the_same_tool():
    old = sample_of(runs_of(BANK, 300, 0), renames={"fraud_check": "screen"})
    assert compare(old, after(agents.rename("fraud_check", "screen"))).changes == []


def test_a_small_difference_is_ignored_at_any_volume():
    runs = before().runs
    plain = runs[0]
    calling = replace(plain, calls={**plain.calls, "export": 1})
    sides = (Sample([calling] * count + [plain] * (20_000 - count), 20_000) for count in (10_000, 10_800))
    result = compare(*sides)
    assert (result.changes, result.too_few) == ([], None)


@pytest.mark.parametrize("field", ["conversation", "task"])
def test_repeats_of_one_conversation_or_task_are_one_piece_of_evidence(field):
    def side(runs, named):
        return Sample([replace(run, **{field: run.trace_id if named else None}) for run in runs for _ in range(30)], 0)

    halves = before().runs[:35], before().runs[35:70]
    assert compare(*(side(half, True) for half in halves)).changes == []
    assert compare(*(side(half, False) for half in halves)).changes != []


def test_the_same_tasks_are_each_their_own_control():
    def side(factor):
        tasks = enumerate(before().runs[:30])
        return Sample([replace(run, task=f"t{at}", tokens=round(run.tokens * factor)) for at, run in tasks] * 2, 60)

    assert kinds(compare(side(1), side(1.2))) == [("tokens", False)]


def test_a_change_within_one_of_a_few_named_tasks_is_found():
    earlier = sample_of(runs_of(BANK, 300, 0, labelled=True))
    assert kinds(compare(earlier, after(drop("fraud_check"), count=200, labelled=True))) == [("order", False)]


def test_other_tasks_altogether_are_a_mix_although_each_looks_like_an_edit():
    def side(seed, *numbers):
        tasks = {at: (1, f"open_{at // 2} read_{at // 2} act_{at}") for at in numbers}
        return sample_of(runs_of(tasks, 400, seed))

    (change,) = compare(side(0, *range(0, 20, 2)), side(1, *range(1, 20, 2))).changes
    assert change.mix
    assert change.related[-1].endswith("more differences.")


def test_a_step_in_an_earlier_turn_still_precedes():
    def split(sample, dropped=()):
        turns = []
        for run in sample.runs:
            calls = [{tool: 1} for tool in run.calls if tool not in dropped]
            turns += [
                replace(
                    run,
                    conversation=run.trace_id,
                    time=at,
                    calls=one,
                    failures={},
                    routes=frozenset(),
                    tokens=None,
                    length=1,
                )
                for at, one in enumerate(calls)
            ]
        return Sample(turns, len(turns))

    (change,) = compare(split(before()), split(after(), {"fraud_check"})).changes
    assert (change.kind, change.tools[:2], change.mix) == ("order", ["fraud_check", "issue_refund"], False)


def test_too_few_runs_is_not_no_change():
    assert "there are 10 after" in compare(before(), after(count=10)).too_few
    chat = Sample([replace(run, conversation="one") for run in before().runs], 600)
    assert "600 after, which count as 1" in compare(before(), chat).too_few
    assert compare(before(), Sample([], 0)).too_few
    assert compare(Sample([], 0), Sample([], 0)).too_few


@pytest.mark.slow
def test_unchanged_pairs_are_seldom_reported():
    rng, runs = random.Random(0), before().runs
    pairs = ([Sample(rng.choices(runs, k=count), count) for count in (300, 150)] for _ in range(60))
    assert sum(bool(compare(*pair).changes) for pair in pairs) <= 2


def test_a_sample_is_bounded_takes_whole_conversations_and_ignores_their_order():
    turns = [replace(before().runs[0], conversation=f"c{at // 4}", time=at) for at in range(4000)]

    def sampled(runs):
        reservoir = Reservoir(100)
        for run in runs:
            reservoir.add(run.conversation, run)
        return reservoir.runs()

    kept = sampled(turns)
    assert (len(kept), len({run.conversation for run in kept})) == (100, 25)
    assert sampled(reversed(turns)) == kept


@pytest.mark.parametrize("ends_run", [False, True])
def test_an_outage_of_many_tools_is_one_report_and_hides_no_other_cause(ends_run):
    tools = ("get_balance", "make_transfer", "get_transaction", "block_card", "search_help")
    outage = [fail(tool, 0.5, retries=1, ends_run=ends_run) for tool in tools]
    (change,) = compare(before(), after(*outage, count=800)).changes
    assert (change.kind, {*tools} <= {*change.tools}) == ("tool_failures", True)
    assert change.message.endswith("4 other tools fail more often too.")
    both = compare(before(), after(drop("fraud_check"), *outage, count=800))
    assert sorted(kinds(both)) == [("order", False), ("tool_failures", False)]
