"""`trajeval golden`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from otel_trajeval.documents import parse_yaml
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.files import read_golden
from otel_trajeval.goldens.recording import record_golden
from otel_trajeval.model import InputError
from otel_trajeval.recorded.runs import load_runs
from tests.support.cli import trajeval
from tests.support.goldens import evaluator_with, mismatch
from tests.support.history import history_in, remember
from tests.support.policies import call, evaluator_for, typed
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES, recording
from tests.support.service import write_config

MODES = ("subsequence", "exact", "unordered", "subset", "superset", "effects")
PRIVATE = {"to": "kim@example.com", "password": "hunter2hunter2", "note": "call +44 20 7946 0958", "copies": 2}


def write_run(folder, *steps, name="run.json", **fields):
    (folder / name).write_text(json.dumps({"task_id": "mail", "final_answer": "Sent.", **fields, "steps": steps}))
    return folder / name


def against_its_own_golden(run, match):
    evaluator = evaluator_for()
    text = record_golden(evaluator.redacted(run), "own", 1, match, ToolEffects(evaluator.policy, None)).text
    [document] = parse_yaml(text.encode(), "golden")
    return mismatch(evaluator_with(read_golden(document)).evaluate(replace(run, task_id="own")))


def test_a_golden_is_small_and_redacted_and_a_masked_argument_matches_its_kind(tmp_path):
    folder = tmp_path / "goldens"
    run = write_run(tmp_path, call("send", PRIVATE, output="a long result"), query="Write to kim@example.com")
    assert trajeval("golden", "add", run, "--goldens", folder, "--match", "subsequence").status == 0
    text = (folder / "mail.yaml").read_text()
    assert [word for word in ("kim@", "hunter2", "7946", "a long result") if word in text] == []
    others = {"to": "lee@example.org", "password": "correct-horse", "note": "call +1 202 555 0143"}
    for args, status in (
        (PRIVATE, 0),
        (PRIVATE | others, 0),
        (PRIVATE | {"to": "Kim"}, 1),
        (PRIVATE | {"copies": 3}, 1),
    ):
        assert trajeval("check", write_run(tmp_path, call("send", args)), "--goldens", folder).status == status


@pytest.mark.parametrize("paths", [TRACES[::9], pytest.param(TRACES + CONVERSATIONS, marks=pytest.mark.slow)])
def test_a_golden_passes_the_recorded_run_that_it_came_from(paths):
    runs = [run for run in load_runs(paths) if not run.structural_gaps]
    assert runs
    for run in runs:
        for match in ("subsequence", "superset") if any(step.doubt for step in run.steps) else MODES:
            assert against_its_own_golden(run, match) is None, (run.trace_id, match)


@pytest.mark.parametrize("step", [call("send", doubt="may_not_have_run"), call(None)])
def test_a_run_that_its_own_golden_could_not_pass_is_refused(step):
    with pytest.raises(InputError):
        against_its_own_golden(typed(step), "exact")


_WORDS = st.sampled_from(
    [
        "kim@example.com",
        "4111 1111 1111 1111",
        "password",
        "phone",
        "<email>",
        "[REDACTED]",
        "1e+5",
        "null",
        "<<",
        "\x85",
    ]
)
_TEXT = _WORDS | st.text(max_size=6) | st.builds("{} {}".format, _WORDS, _WORDS)
_VALUES = st.recursive(
    _TEXT | st.none() | st.booleans() | st.integers(-(2**60), 2**60) | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXT, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(_TEXT, _VALUES, max_size=3), max_size=2), st.sampled_from(MODES))
def test_a_golden_passes_any_run_that_it_came_from(arguments, match):
    assert against_its_own_golden(typed(*(call("f", args) for args in arguments)), match) is None


def test_a_second_path_is_a_new_version_and_replaces_nothing(tmp_path):
    folder = tmp_path / "goldens"
    runs = [write_run(tmp_path, call(tool), name=f"{tool}.json", task_id="../a b") for tool in ("send", "post")]
    assert [trajeval("golden", "add", run, "--goldens", folder).status for run in runs] == [0, 0]
    listed = trajeval("golden", "list", "--goldens", folder, "--format", "json").objects
    assert {(each["version"], each["path"]) for each in listed} == {
        ("1", f"{folder}/a-b.yaml"),
        ("2", f"{folder}/a-b-2.yaml"),
    }
    assert "../a b@2  1 step, effects" in trajeval("golden", "list", "--goldens", folder).output
    assert trajeval("check", *runs, "--goldens", folder).status == 0


def test_a_flagged_production_run_becomes_a_regression_case_by_its_trace_id(tmp_path):
    (tmp_path / "goldens").mkdir()
    config, evaluator = write_config(tmp_path, goldens="goldens", storage="."), evaluator_for(DESK_POLICY)
    bad = typed(call("issue_refund", {"to": "kim@example.com"}, actor="faq_agent"), query="Refund me.")
    remember(history_in(tmp_path / "history"), [bad], evaluator)
    command = ("golden", "add", "--config", config, "--trace", bad.trace_id, "--task", "mail")
    refused = trajeval(*command)
    assert (refused.status, "unauthorised_tool" in refused.errors) == (2, True)
    assert trajeval(*command, "--regression").status == 0
    [case] = trajeval("golden", "list", "--config", config, "--format", "json").objects
    assert (case["input"], case["regression"]) == ("Refund me.", ["unauthorised_tool"])
    for actor, checks in (("faq_agent", {"unauthorised_tool", "golden_path"}), ("orders_agent", set())):
        run = write_run(tmp_path, call("issue_refund", actor=actor))
        [verdict] = trajeval("check", run, "--config", config, "--format", "json").objects
        assert {finding["check"] for finding in verdict["findings"]} == checks


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ({"task_id": None}, [], "names no task"),
        ({"failed": True}, [], "it ended in an error"),
        ({"gaps": ["cut"]}, ["--force"], "is incomplete"),
        ({}, ["--regression"], "has no finding"),
        ({}, ["--trace", "abc"], "no run in the files has trace id abc"),
        ({}, [recording("pydantic-ai-native/clean")], "hold 2 runs; choose one with --trace"),
    ],
)
def test_add_says_why_it_cannot_and_writes_nothing(tmp_path, fields, options, cause):
    done = trajeval("golden", "add", write_run(tmp_path, call("send"), **fields), *options, "--goldens", tmp_path / "g")
    assert (done.status, cause in done.errors, (tmp_path / "g").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("step", "service", "status", "stale", "missing"),
    [
        (call("send"), "shop", 0, False, []),
        (call("send_v2"), "shop", 1, True, ["tool send"]),
        (call("send", actor="clerk"), "shop", 1, True, ["agent desk"]),
        (call("send"), "clinic", 3, None, []),
    ],
)
def test_stale_names_what_no_longer_occurs(tmp_path, step, service, status, stale, missing):
    trajeval("golden", "add", write_run(tmp_path, call("send"), service="shop"), "--goldens", tmp_path / "g")
    recent = write_run(tmp_path, step, service=service)
    done = trajeval("golden", "stale", recent, "--goldens", tmp_path / "g", "--format", "json")
    assert (done.status, done.objects[0]["stale"], done.objects[0]["missing"]) == (status, stale, missing)
