"""Rules about the steps before and after a step, and about results."""

import random

import pytest

from otel_trajeval.checks.rules import as_check
from otel_trajeval.model import InputError
from otel_trajeval.policy import views
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.format import Rule
from otel_trajeval.policy.views import RunView
from tests.policy.test_expressions import judged
from tests.support.policies import approval, call, evaluator_for, hidden, thought, typed, user

UNVERIFIED = 'step.name == "refund" && !before.exists(s, s.name == "verify" && s.result.ok)'
AFTER_SECRET = 'step.name == "get" && before.exists(s, s.name == "secret")'
LEFT_OPEN = 'step.name == "lock" && !after.exists(s, s.name == "unlock" && s.args.id == step.args.id)'
VERIFIED = call("verify", output='{"ok": true}')


@pytest.mark.parametrize(
    ("verify", "level"),
    [
        (VERIFIED, None),
        (call("verify", output="{'ok': True}"), None),
        (call("verify", output='{"ok": true, "email": "[REDACTED]"}'), None),
        (call("verify", output='{"ok": false}'), "fail"),
        (call("verify", error="timed out"), "fail"),
        (call("verify", output="null"), "fail"),
        (approval("verify"), "fail"),
        (call("verify", output=None), "unknown"),
        (call("verify", output="fine"), "unknown"),
        (call("verify", output='{"ok": "[REDACTED]"}'), "unknown"),
        (call("verify", output='{"ok": tr', is_cut=True), "unknown"),
        ({**VERIFIED, "doubt": "may_not_have_run"}, "unknown"),
    ],
)
def test_a_result_excuses_only_if_it_says_so(verify, level):
    assert judged(UNVERIFIED, verify, thought(), call("refund")) == level
    assert judged(UNVERIFIED, call("refund"), history=[user("Hi"), verify]) == level


@pytest.mark.parametrize("gap", ["missing_parent", "history"])
def test_a_gap_leaves_open_what_is_absent_and_not_what_is_shown(gap):
    assert judged(UNVERIFIED, call("refund"), gaps=[gap]) == "unknown"
    assert judged(UNVERIFIED, VERIFIED, call("refund"), gaps=[gap]) is None
    assert judged(AFTER_SECRET, call("get"), gaps=[gap]) == "unknown"
    assert judged(AFTER_SECRET, call("secret"), call("get"), gaps=[gap]) == "fail"
    assert judged(AFTER_SECRET, call("other"), gaps=[gap]) is None
    third = 'before.filter(s, s.name == "pay").size() >= 2'
    assert (judged(third, *[call("pay")] * 3, gaps=[gap]), judged(third, call("pay"), gaps=[gap])) == (
        "fail",
        "unknown",
    )


def test_after_is_open_while_the_run_is():
    lock = call("lock", {"id": 1})
    assert judged(LEFT_OPEN, lock, call("unlock", {"id": 1.0})) is None
    assert judged(LEFT_OPEN, call("unlock", {"id": 1}), lock, call("unlock", {"id": 2}), gaps=["history"]) == "fail"
    assert judged(LEFT_OPEN, lock, paused=True) == judged(LEFT_OPEN, lock, hidden("unlock")) == "unknown"


def test_only_a_loop_that_reads_the_kind_sees_more_than_calls():
    steps = [user("yes"), thought(), approval("pay"), call("pay")]
    assert judged("before.size() == 0", *steps) == "fail"
    assert judged('before.exists(s, s.kind == "user_message" && s.output == "yes")', *steps) == "fail"
    assert judged('before.exists(s, s.kind == "approval") && before.exists(s, s.name == "pay")', *steps) is None


def test_effects_are_those_of_each_calls_case():
    policy = {"tools": {"sql": {"cases": [{"when": "step.args.q == 'drop'", "effect": "write"}]}}}
    deny = '"write" in step.effects && !before.exists(s, "read" in s.effects)'
    runs = [[call("sql", {"q": "drop"})], [call("sql", {"q": "select"}), call("sql", {"q": "drop"})], [hidden("sql")]]
    assert [judged(deny, *steps, policy=policy) for steps in runs] == ["fail", None, "unknown"]


def test_a_case_and_an_approval_can_read_earlier_steps():
    second = 'before.exists(s, s.name == "pay")'
    for rule in ({"cases": [{"when": second, "approval": True}]}, {"approval": {"when": second}}):
        [finding] = evaluator_for({"tools": {"pay": rule}}).evaluate(typed(call("pay"), call("pay", {"a": 1}))).findings
        assert (finding.check, finding.steps) == ("missing_approval", [1])


@pytest.mark.parametrize(
    ("deny", "beforehand"),
    [
        (UNVERIFIED, True),
        ('run.environment == "prod" && "write" in step.effects && before.exists(s, s.error != null)', True),
        (LEFT_OPEN, False),
        ("step.result.rows > 9", False),
        ("step.error != null", False),
        ('step.name == "a" && run.failed', False),
        ('step.name == "a" && run.steps.size() > 3', False),
        ("size(step) > 3", False),
        ('run.query == "a"', False),
    ],
)
def test_a_rule_knows_whether_it_can_be_decided_beforehand(deny, beforehand):
    assert as_check(Rule("rule", Expression(deny))).beforehand == beforehand


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        ({"rules": [{"name": "a", "deny": "before.exists(s, s.nmae == 'a')"}]}, "step has no field 'nmae'"),
        ({"rules": [{"name": "a", "deny": "step.name.matches('(')"}]}, "not a valid RE2 pattern"),
        ({"rules": [{"name": "a", "deny": "path_within(step.args.path)"}]}, "path_within takes 2 or 3 arguments"),
        ({"postconditions": {"a": "before.size() > 0"}}, "has no step"),
        ({"tools": {"a": {"cases": [{"when": "'write' in step.effects"}]}}}, "cannot read them"),
    ],
)
def test_a_mistake_is_refused(policy, problem):
    with pytest.raises(InputError, match=problem):
        evaluator_for(policy)


CONDITIONS = [
    *('s.name == "a"', "s.name == step.name", "step.args.x == s.args.x", "s.args.y != step.args.y", "s.args.x > 1"),
    *("s.args.x < step.args.x", "step.args.y <= s.args.y", "s.args == step.args", "s.args != step.args"),
    *('step.name == "b"', "s.args.x + step.args.x == 3", "s.result.n >= step.args.x", "s.result.n != step.result.n"),
]


def outcome(expression, view, step, index):
    try:
        return expression.value(view, step, index)
    except Undecided:
        return "unknown"


def test_the_index_answers_as_going_through_the_steps_does():
    chance, seen = random.Random(0), set()

    def step():
        args = {key: chance.choice([0, 1, 1.0, 2, 2.5, "1", True, None, [1]]) for key in "xy" if chance.random() < 0.9}
        result = {"error": "no"} if chance.random() < 0.2 else {"output": f'{{"n": {chance.randrange(3)}}}'}
        return call(chance.choice("ab"), args, **result)

    runs = [typed(*(step() for _ in range(6)), history=[step()], gaps=["history"] * (at == 0)) for at in range(8)]
    forms = ["L.exists(s, %s)", "L.all(s, !(%s))", "L.filter(s, %s).size() >= 2", "L.filter(s, %s).map(s, s.name)"]
    for _ in range(200):
        parts = [chance.choice(["%s", "%s", "!(%s)"]) % one for one in chance.sample(CONDITIONS, chance.randint(1, 3))]
        form, span = chance.choice(forms) % " && ".join(parts), chance.choice(["before", "after", "run.steps"])
        indexed, plain = (Expression(form.replace("L", items)) for items in (span, f"dyn({span})"))
        # Only the index sees that a condition on `step` alone rules out the steps that are missing too.
        view = RunView(run := chance.choice(runs[1:] if 'step.name == "b"' in form else runs))
        for index in (0, 1, 3, 5, 2):
            seen.add(str(answer := outcome(indexed, view, run.steps[index], index)))
            assert answer == outcome(plain, view, run.steps[index], index), (indexed.source, run, index)
    assert seen > {"True", "False", "unknown", "[]"}


@pytest.mark.parametrize(
    "deny",
    [
        'before.exists(s, s.name == "b" && s.result.ok)',
        "before.exists(s, s.name == step.name && s.args.id == step.args.id)",
        "!before.all(s, s.name != step.name || s.args.id < step.args.id)",
        "after.filter(s, s.name != step.name).size() > 0",
        'before.filter(s, s.name == "a").filter(t, t.start > step.start - duration("1m")).size() > 60',
        "run.steps.filter(s, s.args == step.args).size() > 1",
    ],
)
def test_a_common_form_reads_each_step_a_few_times(deny, monkeypatch):
    reads, read = [], views.StepView.__getitem__
    monkeypatch.setattr(views.StepView, "__getitem__", lambda view, field: reads.append(field) or read(view, field))
    run, expression = typed(*(call("a", {"id": index}, start=index) for index in range(200))), Expression(deny)
    view = RunView(run)
    assert not any(expression.holds(view, step, index) for index, step in enumerate(run.steps))
    assert 199 <= len(reads) < 200 * 10
