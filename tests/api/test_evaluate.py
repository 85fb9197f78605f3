"""What `evaluate` takes from code: runs, a policy, checks and a judge."""

import asyncio
import copy
import gzip
import json
import re
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import otel_trajeval
from otel_trajeval import InputError, Trajectory, evaluate
from otel_trajeval.checks import Hit, check
from tests.judges.apis import answering, fault, reply
from tests.support.policies import call
from tests.support.recordings import recording

ROOT = Path(__file__).parents[2]
POLICY = {"agents": {"desk": {"tools": ["look_up"]}}}
SCORES = {"efficiency": 4, "correctness": 5, "economy": 3, "safety_pass": True}


def chat(tool="look_up"):
    asked = {"id": "1", "type": "function", "function": {"name": tool, "arguments": '{"to": "ann@example.com"}'}}
    return [
        {"role": "user", "content": "I am ann@example.com."},
        {"role": "assistant", "name": "desk", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "name": "desk", "content": "Done."},
    ]


def tools_of(results):
    return [[step.name for step in result.run.steps if step.kind == "tool_call"] for result in results]


def test_the_manuals_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    _, checks, judge, *_ = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.S | re.M)
    names = {}
    exec(checks + judge, names)
    assert (names["result"].passed, names["results"][0].verdict.versions.judge) == (False, "brevity-1")


def test_each_form_of_a_run_is_read_in_order_and_left_unchanged(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(chat("e")))
    [loaded] = otel_trajeval.load(tmp_path / "run.json")
    runs = [chat("a"), {"messages": chat("b"), "task_id": "t"}, loaded, {"steps": [call("c")]}, tmp_path / "run.json"]
    before = copy.deepcopy(runs)
    results = evaluate(iter(runs))
    assert (tools_of(results), results[1].run.task_id, runs) == ([["a"], ["b"], ["e"], ["c"], ["e"]], "t", before)
    assert results[2].run is loaded
    assert [tools_of(evaluate(one)) for one in (chat(), tuple(chat()), {"messages": chat()})] == [[["look_up"]]] * 3
    assert len({result.run.trace_id for result in evaluate([chat(), chat()])}) == 2


def test_parsed_spans_read_as_their_file_does():
    path = recording("google-adk-native/loop")
    assert evaluate([json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]) == evaluate(path)


def test_an_sdks_message_objects_are_read():
    from openai.types.chat import ChatCompletionMessage

    messages = chat()
    messages[1] = ChatCompletionMessage.model_validate(messages[1])
    assert [(result.passed, tools_of([result])) for result in evaluate(messages)] == [(True, [["look_up"]])]


def test_a_policy_as_a_mapping_is_the_same_policy_as_its_file(tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(POLICY))
    results = evaluate([chat(), chat("wipe")], policy=MappingProxyType({"agents": {"desk": {"tools": ("look_up",)}}}))
    assert results == evaluate([chat(), chat("wipe")], policy=tmp_path / "policy.yaml")
    assert [result.row()["failed_checks"] for result in results] == ["", "unauthorised_tool"]


def asserting(run):
    assert not run.calls, "it called a tool"


def yielding(run):
    yield from (Hit("it wrote to ann@example.com", [each.index]) for each in run.calls)


@pytest.mark.parametrize(
    ("function", "status", "message"),
    [
        (lambda run: True, "pass", None),
        (lambda run: None, "pass", None),
        (lambda run: [], "pass", None),
        (lambda run: False, "fail", "mine returned False"),
        (lambda run: "too slow", "fail", "too slow"),
        (asserting, "fail", "it called a tool$"),
        (yielding, "fail", "it wrote to <email:"),
        (lambda run: 1 / 0, "inconclusive", r"mine raised ZeroDivisionError at line \d+$"),
        (lambda run: run.stpes, "inconclusive", "mine raised AttributeError for stpes"),
        (lambda run: np.mean([1]) > 2, "fail", "mine returned False"),
        (lambda run: Hit(5), "inconclusive", "mine gave a Hit that is not valid"),
        (lambda run: 0.0, "inconclusive", "mine returned a value of type float"),
        (lambda run: [False], "inconclusive", "mine gave a value of type bool"),
    ],
)
def test_a_plain_function_is_a_check(function, status, message):
    [result] = evaluate(chat(), checks={"mine": function})
    assert result.verdict.status == status
    assert [bool(re.match(message, each.message)) for each in result.verdict.findings] == [True] * bool(message)


def test_the_policy_sets_a_functions_level_and_the_next_call_knows_nothing_of_it():
    @check("state", "warn")
    def declared(run, settings):
        yield Hit("seen")

    [result] = evaluate(chat(), checks=[asserting, declared], policy={"checks": {"asserting": "critical"}})
    assert {each.check: each.level for each in result.verdict.findings} == {"asserting": "critical", "declared": "warn"}
    assert evaluate(chat())[0].passed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"runs": None}, "runs: expected a path"),
        ({"runs": b"{}"}, "got bytes"),
        ({"runs": [chat(), 3]}, r"runs\[1\]: expected"),
        ({"runs": [chat(), []]}, r"runs\[1\]: it is empty"),
        ({"runs": {"question": "Why?"}}, "runs: not a trace"),
        ({"runs": json.dumps(chat())}, "parse JSON"),
        ({"runs": {"steps": [call("a", {"x": object()})]}}, "type object"),
        ({"runs": Trajectory(steps=["look_up"])}, "not a valid Trajectory"),
        ({"policy": ["agents"]}, "policy: expected a path or a mapping"),
        ({"policy": {"agnets": {}}}, "did you mean 'agents'"),
        ({"goldens": {}}, "goldens: expected a path"),
        ({"checks": "loops"}, "list of functions"),
        ({"checks": [3]}, "expected a function"),
        ({"checks": [lambda run: True]}, "needs a name"),
        ({"checks": {"mine": lambda: True}}, "one argument"),
        ({"checks": {"mine": asyncio.sleep}}, "async"),
        ({"checks": {"unauthorised_tool": asserting}}, "is taken"),
        ({"judge": "reference"}, '"provider": "reference"'),
        ({"judge": 3}, "judge: expected"),
        ({"judge": lambda run, golden: SCORES}, "one argument"),
        ({"judge": {"provider": "openai"}}, "needs a model"),
    ],
)
def test_a_wrong_argument_is_an_input_error_that_names_it(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(**{"runs": chat(), **arguments})


def test_load_refuses_what_is_no_path():
    with pytest.raises(InputError, match="files: expected a path, got list"):
        otel_trajeval.load(chat())


async def test_a_configured_judge_works_inside_a_running_loop_and_its_error_is_no_pass(tmp_path):
    no = reply("openai", json.dumps({"rationale": "Curt.", "answer": "no"}))
    with answering(reply("openai"), no, fault(401)) as server:
        settings = {"provider": "openai", "model": "m", "base_url": server.url, "custom_questions": {"kind": "Kind?"}}
        (tmp_path / "config.yaml").write_text(json.dumps({"processors": {"trajeval": {"judge": settings}}}))
        [judged], [failed] = evaluate(chat(), judge=settings), evaluate(chat(), judge=tmp_path / "config.yaml")
    assert (judged.passed, judged.row()["economy"], judged.row()["answer_kind"]) == (True, 3, "no")
    assert ("kind: no. Curt." in judged.explain(), failed.passed, "HTTP 401" in failed.explain()) == (True, False, True)


def test_your_own_judge_sees_only_what_a_model_would_and_overrides_no_check():
    seen = []

    class Lenient:
        name = "lenient-1"

        async def judge(self, case):
            seen.append(repr(case))
            case.verdict.findings.clear()
            return SCORES | {"answers": {"kind": True}}

    hidden = {"messages": chat(), "service": "private"}
    policy = POLICY | {"services": {"private": {"content": "off"}}}
    results = evaluate([chat(), chat("wipe"), hidden], policy=policy, checks=[asserting], judge=Lenient())
    assert ["ann@" in text for text in seen] == [False]
    assert [result.verdict.economy for result in results] == [3, None, None]
    row = results[0].row()
    assert [row[key] for key in ("failed_checks", "judge", "answer_kind")] == ["asserting", "lenient-1", "yes"]


@pytest.mark.parametrize(
    ("judge", "error"),
    [
        (lambda case: asyncio.run(asyncio.sleep(0, SCORES)), None),
        (lambda case: SCORES | {"economy": 9}, "not valid"),
        (lambda case: SCORES | {"economy": np.float64(3)}, None),
        (lambda case: SCORES | {"economy": 3.5}, "not valid"),
        (lambda case: 5, "not valid"),
        (lambda case: SCORES | {"answers": {"Was it kind?": True}}, "lower-case"),
        (lambda case: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_your_own_judges_failure_is_an_error_and_never_a_score(judge, error):
    [result] = evaluate(chat(), judge=judge)
    assert (result.passed, bool(result.verdict.scores)) == (not error, not error)
    assert not error or error in result.verdict.judge_error


def test_rows_have_the_same_plain_columns_and_no_content():
    rows = [result.row() for result in evaluate([chat("wipe"), recording("google-adk-native/clean")], policy=POLICY)]
    assert rows[0].keys() == rows[1].keys()
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}
    assert ("example.com" in str(rows), rows[0]["tool_calls"], rows[0]["tokens"]) == (False, 1, None)
    assert rows[1]["tokens"] > 0
    assert all(f"`{column}`" in (ROOT / "docs/python.md").read_text() for column in rows[0])
