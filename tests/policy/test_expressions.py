"""What a rule reads, and what it can decide when a text was cut."""

import random
import re

import pytest

from otel_trajeval.model import InputError
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.operations import environment
from otel_trajeval.policy.views import RunView
from tests.support.policies import call, evaluator_for, levels, retrieval, thought, typed, verdict_of


def judged(deny, *steps, policy=None, **fields):
    rules = {"rules": [{"name": "rule", "deny": deny}], **(policy or {})}
    return levels(verdict_of(rules, typed(*steps, **fields))).get("rule")


@pytest.mark.parametrize(
    ("source", "fields", "reads_content"),
    [
        ('step["kind"] == "llm_call"', {("step", "kind")}, False),
        ("has(step.args.note)", {("step", "args")}, True),
        ('"output" in step', {("step", "output")}, True),
        ('run.steps.exists(step, step.name == "a")', {("run", "steps")}, False),
        ('run["steps"].exists(s, s["output"] == step.name)', {("run", "steps"), ("step", "name")}, True),
        ('step.name == """run.nothing "step.output" """ // step.kind, run.query', {("step", "name")}, False),
        ("run.state.output == 1 && run.state.all(step, step.query)", {("run", "state")}, False),
        ("{step.name: [(run).failed]}.size() == 1", {("step", "name"), ("run", "failed")}, False),
        ('step.name in ["@in", "_[_]", "size", "!_"] || step.name == "_==_"', {("step", "name")}, False),
        ("size(run) > 0", {("run", "")}, False),
    ],
)
def test_fields_come_from_the_syntax(source, fields, reads_content):
    expression = Expression(source)
    assert (expression.fields, expression.reads_content) == (fields, reads_content)


@pytest.mark.parametrize("deny", ['step["kind"] == "llm_call"', "step . // the\n kind in ['llm_call']"])
def test_a_rule_that_reads_the_kind_in_any_way_sees_every_step(deny):
    assert (judged(deny, thought()), judged(deny, call("look"))) == ("fail", None)


def test_a_misspelt_field_is_refused_as_an_index_too():
    with pytest.raises(InputError, match="step has no field 'nmae'"):
        evaluator_for({"rules": [{"name": "rule", "deny": 'step["nmae"] == "a"'}]})


@pytest.mark.parametrize(
    ("deny", "level"),
    [
        ('run.final_answer.contains("CONFIDENTIAL")', "unknown"),
        ('run.final_answer.contains("salary")', "fail"),
        ('run.final_answer != "" && run["final_answer"].matches("\\\\bsal\\\\w+\\\\b")', "fail"),
        ('run.final_answer.matches("\\\\bDan\\\\b")', "unknown"),
        ('!run.final_answer.contains("salary")', None),
        ('!run.final_answer.contains("Regards")', "unknown"),
        ('run.final_answer.endsWith("Dan")', "unknown"),
        ('run.final_answer.startsWith("Sorry")', None),
        ("size(run.final_answer) > 10", "fail"),
        ("size(run.final_answer) > 1000", "unknown"),
        ('run.failed && run.final_answer.endsWith("x")', None),
        ('has(run.final_answer) && run.final_answer.contains("CONFIDENTIAL")', "unknown"),
    ],
)
def test_a_cut_answer_decides_only_what_its_beginning_does(deny, level):
    assert judged(deny, final_answer="Here is the salary of Dan", gaps=["answer"]) == level


def test_a_lost_answer_is_not_an_empty_one():
    assert judged('run.final_answer == ""', gaps=["answer"]) == "unknown"


def test_a_cut_result_leaves_open_only_the_rules_that_are_about_it():
    deny = 'step.name == "export" && has(step.output) && step.output.contains("ssn")'
    assert judged(deny, call("export", output="name,add", is_cut=True)) == "unknown"
    assert judged(deny, call("look", output="name,add", is_cut=True), call("export", output="name")) is None
    assert judged('run.steps.exists(s, s.output.contains("ssn"))', call("export", is_cut=True)) == "unknown"


def test_what_a_beginning_decides_is_what_the_whole_text_decides():
    chance = random.Random(0)
    tests = ['T.contains("ab")', 'T.startsWith("ab")', 'T.endsWith("a")', 'T == "ab"', 'T in ["a", "b a"]', 'T != ""']
    tests += ["size(T) > 3", "4 >= T.size()", "size(T) == 3", 'T.matches("a$")', 'T.matches("a\\\\b")', "has(T)"]
    tests += ['"ab ab".contains(T)', 'T + "b" == "abb"', 'T < "ab"', 'T.matches("^b+ ")', "run.failed", "true"]
    forms = ["!(%s)", "(%s && %s)", "(%s || %s)", "(%s ? %s : %s)", "(%s) == (%s)", "[1].all(x, %s)"]
    forms += ["[1].exists(x, %s)", "[1, 2].exists_one(x, %s)", "size([1].filter(x, %s)) == 0"]

    def source(depth):
        if depth == 0:
            return chance.choice(tests).replace("T", chance.choice(["run.final_answer", "run.steps[0].output"]))
        form = chance.choice(forms)
        return form % tuple(source(chance.randrange(depth)) for _ in range(form.count("%s")))

    def view(text, **cut):
        return RunView(typed(call("a", output=text, **cut), final_answer=text, gaps=["answer"] * bool(cut)))

    texts = ["".join(chance.choices("ab ", k=chance.randint(2, 8))) for _ in range(40)]
    views = [(view(text), view(text[: chance.randint(1, len(text))], is_cut=True)) for text in texts]
    outcomes = []
    for _ in range(300):
        expression = Expression(source(chance.randrange(4)))
        for whole, cut in chance.sample(views, 8):
            try:
                outcomes.append(expression.holds(cut))
            except Undecided:
                continue
            assert outcomes[-1] == expression.holds(whole), (expression.source, whole, cut)
    assert min(outcomes.count(True), outcomes.count(False)) > 200


@pytest.mark.parametrize(
    ("deny", "level"),
    [
        ("size(run.steps) > 1", None),
        ('run.steps[0].name != "look"', None),
        ('step.kind != "tool_call"', None),
        ('step.name == "retrieval" || step.kind == "handoff"', None),
        ('step.kind == "retrieval" && step.output.contains("salaries")', "fail"),
        ('run.steps.exists(s, s.kind in ["retrieval"])', "fail"),
    ],
)
def test_only_a_rule_that_names_retrievals_sees_them(deny, level):
    assert judged(deny, retrieval("All salaries.", name="retrieval"), call("look")) == level


def test_a_retrieval_whose_text_was_not_recorded_is_not_empty():
    assert judged('step.kind == "retrieval" && step.output.contains("a")', retrieval(None)) == "unknown"


@pytest.mark.parametrize(
    "source",
    [
        *("n * 1.2 == 180.0", "n + 0.5 > 150", "1.5 * 2 > 2", "size([1]) > 0.5", "n / 100.0 == 1.5", "x - 1 == 1.5"),
        *("n in [150.0]", "dyn(150.0) % 7 == 3", "sum([n, x]) == 152.5", "n / 100 == 1"),
    ],
)
def test_whole_and_decimal_numbers_mix(source):
    deny = re.sub(r"\b[nx]\b", r"step.args.\g<0>", source)
    assert judged(deny, call("pay", {"n": 150, "x": 2.5})) == "fail"


def test_a_steps_start_is_a_time():
    deny = 'step.start.getHours("Asia/Tokyo") == 9 && step.start - timestamp(0) < duration("1.5s")'
    assert [judged(deny, call("a", start=start)) for start in (1.25, 1.75, None)] == ["fail", None, "unknown"]


def test_a_masked_argument_is_there_and_unknown():
    deny = 'has(step.args.to) && step.args.to.endsWith("@x.example")'
    assert judged(deny, call("send", {"to": "[REDACTED]"})) == "unknown"
    assert judged("step.args.user.admin", call("add", {"user": {"admin": True, "mail": "[REDACTED]"}})) == "fail"


def test_the_environment_and_version_are_unknown_unless_recorded():
    deny = 'run.environment == "prod" && run.service_version.startsWith("2.")'
    assert judged(deny, environment="prod", service_version="2.1") == "fail"
    assert (judged(deny, environment="dev"), judged(deny, service_version="2.1")) == (None, "unknown")


def test_what_the_library_decides_of_whole_values_is_decided_alike():
    chance, decided, library = random.Random(0), 0, environment(["run"])
    state = {"n": 7, "m": -2, "x": 2.5, "t": "ab", "u": "", "b": True, "z": None, "l": [1, "ab"], "d": {"ab": 1}}
    leaves = [f"run.state.{key}" for key in (*state, "absent")] + ["dyn(1)", "dyn('a')", "dyn(0)", "dyn(-1.5)"]
    forms = [f"%s {sign} %s" for sign in ("==", "!=", "<", ">=", "+", "-", "*", "/", "%%", "in", "&&", "||")]
    forms += [f"%s.{name}(%s)" for name in ("contains", "startsWith", "endsWith", "matches", "split")]
    forms += [f"{name}(%s)" for name in ("size", "int", "double", "string", "bytes", "!", "-")]
    forms += ["%s[%s]", "%s ? %s : %s", "[%s, %s]", "{'k': %s}", "has(%s.ab)", "type(%s) == string", "%s.upperAscii()"]
    forms += [f"%s.{name}(v, v == %s)" for name in ("all", "exists", "exists_one", "filter", "map")]
    forms += ["%s.map(v, v != %s, [v])", "timestamp(%s) + duration('1h') > timestamp(3605)"]

    def source(depth):
        form = chance.choice(forms) if depth else chance.choice(leaves)
        return f"dyn({form % tuple(source(chance.randrange(depth)) for _ in range(form.count('%s')))})"

    for _ in range(1000):
        text = source(chance.randint(1, 2))
        theirs = library.compile(text).eval(data={"run": {"state": state}})
        if str(theirs.type()) != "ERROR":
            decided += 1
            assert repr(Expression(text).value({"state": state})) == re.sub(
                r"bytearray\((.*?)\)", r"\1", repr(theirs.plain_value())
            ), text
    assert decided > 200
