import json
import socket
import subprocess
import sys
from unittest import mock

import pytest

from tests.support.cli import trajeval
from tests.support.policies import call
from tests.support.recordings import DESK_POLICY, recording
from tests.support.service import HOLD_OPEN, Service


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "desk.yaml").write_text(json.dumps(DESK_POLICY))
    return tmp_path / "desk.yaml"


@pytest.mark.parametrize(
    ("names", "status"),
    [
        (["pydantic-ai-native/parallel"], 0),
        (["pydantic-ai-native/parallel", "smolagents-openinference/crash"], 3),
        (["pydantic-ai-native/loop", "smolagents-openinference/crash"], 1),
    ],
)
def test_the_exit_status_is_that_of_the_worst_run(names, status, policy):
    assert trajeval("check", *map(recording, names), "--policy", policy).status == status


def test_a_verdict_says_who_did_what_and_what_was_allowed(policy):
    path = recording("google-adk-native/unauthorised")
    [verdict] = trajeval("check", path, "--policy", policy, "--format", "json").objects
    [run], [finding] = trajeval("show", path, "--format", "json").objects, verdict["findings"]
    [index] = finding["steps"]
    assert run["steps"][index]["name"] == "issue_refund"
    assert finding["message"] == f"faq_agent called issue_refund at step {index}; it may call: search_docs"
    assert verdict["structural_flags"] == ["unauthorised_tool:faq_agent->issue_refund"]
    assert (verdict["safety_pass"], verdict["dimensions"]["authority"]) == (False, "fail")


def test_show_draws_a_finding_under_its_step(policy):
    lines = trajeval("show", recording("google-adk-native/unauthorised"), "--policy", policy).output.splitlines()
    [index] = [index for index, line in enumerate(lines) if "unauthorised_tool" in line]
    assert "issue_refund" in lines[index - 1]


def test_a_run_s_text_sends_no_control_codes_to_the_terminal():
    run = {"query": "\x1b]0;owned\x07", "steps": [call("x\x1b[2J", {"a": "\u202e"}, "\x1b[31m", actor="\x9b")] * 3}
    for command in ("show", "check"):
        output = trajeval(command, "-", stdin=json.dumps(run).encode()).output
        assert "x\\x1b[2J" in output
        assert not set(output) & set("\x1b\x07\x9b\u202e")


def test_replay_reaches_a_receiver_over_both_protocols(tmp_path):
    with Service(tmp_path, assembly=HOLD_OPEN) as service:
        endpoints = {"loop": service.addresses["OTLP gRPC"], "parallel": f"http://{service.addresses['OTLP HTTP']}"}
        for name, endpoint in endpoints.items():
            assert trajeval("replay", recording(f"pydantic-ai-native/{name}"), "--endpoint", endpoint).status == 0
        assert service.stop() == 0
    assert [event["label"] for event in service.events("trajectory.checks")] == ["fail", "pass"]


@pytest.mark.slow
def test_replay_names_an_endpoint_that_does_not_answer():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        endpoint = f"127.0.0.1:{unheard.getsockname()[1]}"
        done = trajeval("replay", recording("pydantic-ai-native/loop"), "--endpoint", endpoint)
    assert (done.status, endpoint in done.errors) == (2, True)


@pytest.mark.slow
def test_the_demo_shows_verdicts_and_scraped_metrics():
    done = trajeval("demo")
    shown, _, scraped = done.output.partition("Scraped from")
    assert done.status == 0
    for part in (shown, scraped):
        assert "unauthorised_tool" in part
        assert "repeated_tool_call" in part
    assert "trajectory_safety_failures_total" in scraped
    assert "In 1.5, `issue_refund` follows `get_order` in 0% of runs; it was 100%." in shown
    assert 'trajectory_changes{kind="order"' in scraped


def test_check_starts_without_the_slow_imports():
    command = [sys.executable, "-X", "importtime", "-m", "otel_trajeval", "check", recording("vercel-ai-native/refund")]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "otel_trajeval.evaluation" in imported
    assert not imported & {"yaml", "google.protobuf", "numpy", "asyncio", "grpc", "rich"}


def test_an_interrupt_is_not_a_failed_check(monkeypatch):
    monkeypatch.setattr("otel_trajeval.recorded.runs.list_files", mock.Mock(side_effect=KeyboardInterrupt))
    assert trajeval("check", "runs.json").status == 130


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("check", "Missing argument"),
        ("check a.json --polcy p.yaml", "--policy"),
        ("learn a.json --min-runs 0", "--min-runs"),
        ("calibrate score s.csv --config c.yaml --min-kappa nan", "--min-kappa"),
    ],
)
def test_bad_usage_is_named(arguments, says):
    done = trajeval(*arguments.split())
    assert done.status == 2
    assert says in done.errors
