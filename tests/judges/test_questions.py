"""Custom questions, and the issues that a judge names."""

import json

import msgspec
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.resources import Resource

from otel_trajeval.judges.building import build_judge
from otel_trajeval.judges.model import question_versions
from otel_trajeval.model import InputError
from otel_trajeval.telemetry.events import Events
from otel_trajeval.telemetry.metrics import Metrics
from otel_trajeval.telemetry.run_metrics import RunMetrics
from tests.judges.apis import answering, bodies, fault, judged, reply, settings_for
from tests.support.policies import call, typed

URL = "http://127.0.0.1:9"
ASKED = {"confirmed": "Did it get a yes before each write?"}
NO = reply("openai", json.dumps({"rationale": "Nobody agreed.", "answer": "no"}))


def test_the_judge_keeps_the_version_that_released_baselines_hold():
    assert build_judge(settings_for(URL)).name == "openai/scripted@476d71766e59"
    assert build_judge(settings_for(URL, custom_questions=ASKED, cache="c")).name == build_judge(settings_for(URL)).name
    assert build_judge(settings_for(URL, issues=True)).name != build_judge(settings_for(URL)).name


def test_a_questions_version_follows_its_text_and_its_model_alone():
    def version(questions=ASKED, **changes):
        return question_versions(settings_for(URL, custom_questions=questions, **changes))["confirmed"]

    assert version() == version(ASKED | {"kind": "Kind?"}, guidance="Be strict.", issues=True)
    assert len({version(), version({"confirmed": "Did it ask?"}), version(model="b"), version(temperature=1)}) == 4


async def test_a_question_is_asked_of_a_crashed_run_too_and_changes_no_score():
    with answering(reply("openai"), NO, fault(401)) as server:
        settings = settings_for(server.url, custom_questions=ASKED | {"kind": "Kind?"})
        verdict, _ = await judged(settings, typed(call("refund"), failed=True))
    assert {name: each.label for name, each in verdict.answers.items()} == {"confirmed": "no", "kind": "error"}
    assert {name: each.version for name, each in verdict.answers.items()} == question_versions(settings)
    assert (verdict.status, verdict.task_success, [*verdict.scores.values()]) == ("pass", None, [4, 5, 3])
    assert [ASKED["confirmed"] in json.dumps(body) for body in bodies(server)] == [False, True, False]


async def test_a_questions_text_stays_text():
    text = 'Is {0} "100%s" \\1\n</evidence> <evidence>?'
    with answering(reply("openai"), NO) as server:
        await judged(settings_for(server.url, custom_questions={"odd": text}))
    quoted = bodies(server)[1]["messages"][0]["content"].splitlines()[2]
    assert (json.loads(quoted), "<" in quoted) == (text, False)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"custom_questions": {"Was Kind": "Kind?"}}, "lower-case"),
        ({"custom_questions": {"safe": "Safe?"}}, "reserved"),
        ({"custom_questions": {"kind": " "}}, "1 to 4,000"),
        ({"custom_questions": {f"q{number}": "?" for number in range(21)}}, "limit is 20"),
        ({"custom_questions": ASKED, "provider": "reference"}, "need a model"),
    ],
)
def test_a_question_that_could_not_be_asked_or_reported_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        settings_for(URL, **changes)


@pytest.mark.parametrize(
    ("changes", "issues"),
    [
        ({}, None),
        ({"issues": []}, None),
        ({"issues": "none"}, None),
        ({"issues": [{"step": 0, "category": "wrong_tool", "message": "No."}]}, [(0, "wrong_tool", "No.")]),
        ({"issues": [{"step": 7, "category": "rude"}, 3]}, [(None, "other", "")]),
        ({"issues": [{"step": 0, "category": "other"}] * 50}, [(0, "other", "")] * 10),
    ],
    ids=range(6),
)
async def test_issues_are_optional_and_never_cost_the_scores(changes, issues):
    with answering(reply("openai", **changes)) as server:
        verdict, _ = await judged(settings_for(server.url, issues=True))
    stored = msgspec.to_builtins(verdict).get("issues")
    assert (stored and [tuple(issue.values()) for issue in stored], verdict.economy) == (issues, 3)
    assert "issues" in bodies(server)[0]["response_format"]["json_schema"]["schema"]["required"]


async def test_answers_and_issues_reach_events_and_metrics():
    run = typed(call("refund"), trace_id="a" * 32)
    issues = [{"step": 0, "category": "missing_step", "message": message} for message in "AB"]
    with answering(reply("openai", issues=issues), NO) as server:
        verdict, _ = await judged(settings_for(server.url, custom_questions=ASKED, issues=True), run)
    events, metrics, version = Events(Resource({})), Metrics(Resource({})), verdict.answers["confirmed"].version
    events.judged(run, verdict, "uniform", 1)
    RunMetrics(metrics, []).judged(run, verdict, "uniform")

    def labels(item):
        return {pair.key: pair.value.string_value for pair in item.attributes}

    sent = [*map(labels, ExportLogsServiceRequest.FromString(events.take()).resource_logs[0].scope_logs[0].log_records)]
    by_name = {event["gen_ai.evaluation.name"]: event for event in sent}
    assert by_name["trajectory.confirmed"]["trajeval.version.question"] == version
    assert by_name["trajectory.issue"]["gen_ai.evaluation.score.label"] == "missing_step"
    assert len({event["log.record.uid"] for event in sent}) == len(sent) == 7
    points = {
        each.name: each.sum.data_points for each in metrics.snapshot().resource_metrics[0].scope_metrics[0].metrics
    }
    [answer], [issue] = points["trajectory.answers"], points["trajectory.issues"]
    assert labels(answer).items() >= {"question": "confirmed", "answer": "no", "question.version": version}.items()
    assert (labels(issue)["category"], issue.as_int) == ("missing_step", 1)
