"""The manual's snippets, in the real frameworks."""

import json
import os
import subprocess
import sys

import pytest

from otel_trajeval import evaluate
from otel_trajeval.model.evidence import STOPPED_OPENING
from tests.guard.manual import POLICY, ROOT

pytestmark = pytest.mark.slow
PACKAGES = ROOT / "build/agents"


def play(tmp_path, *arguments):
    if not PACKAGES.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run `make build/agents`")
    (tmp_path / "policy.yaml").write_text(POLICY)
    # Nothing else is inherited, so no framework finds a key or a switch for its own telemetry.
    environment = {"PYTHONPATH": f"{ROOT}:{PACKAGES}", "LANGSMITH_TRACING": "false", "HOME": str(tmp_path)}
    command = [sys.executable, "-m", "tests.guard.in_framework", *arguments]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("fault", ["shown", "fatal"])
@pytest.mark.parametrize("framework", ["pydantic_ai", "langchain", "openai_agents"])
def test_a_tool_that_raised_is_no_prerequisite(framework, fault, tmp_path):
    seen = play(tmp_path, framework, fault)
    assert (seen["ran"], seen["then"]) == (["get_order"], "deny")
    stays_under_way = (framework, fault) == ("openai_agents", "fatal")  # the SDK runs no guardrail after that
    assert seen["failed"] == ([] if stays_under_way else ["get_order"])
    [result] = evaluate(tmp_path / "spans.pb", policy=tmp_path / "policy.yaml")
    assert [step.name for step in result.run.steps if step.kind == "tool_call" and step.error] == ["get_order"]
    assert not any(finding.fails for finding in result.verdict.findings)


@pytest.mark.parametrize("framework", ["pydantic_ai", "langchain", "langchain_async", "openai_agents"])
def test_a_stopped_call_does_not_run_and_its_trace_says_so(framework, tmp_path):
    seen = play(tmp_path, framework)

    is_resumed = framework == "pydantic_ai"
    assert seen["ran"] == ["get_order", "issue_refund 40", *["paused", "issue_refund 400"] * is_resumed]
    stops = [text.removeprefix(STOPPED_OPENING) for text in seen["shown"] if text.startswith(STOPPED_OPENING)]
    reasons = [
        "missing_prerequisite",
        "unauthorised_tool",
        "duplicate_effect",
        *["missing_approval"] * (not is_resumed),
    ]
    assert [text.partition(":")[0].strip() for text in stops] == reasons

    results = evaluate(tmp_path / "spans.pb", policy=tmp_path / "policy.yaml")
    steps = [step for result in results for step in result.run.steps]
    made = [step.name for step in steps if step.kind == "tool_call"]
    assert made == [name.split()[0] for name in seen["ran"] if name != "paused"]
    assert sum(step.error == "stopped" for step in steps) == len(reasons)
    findings = [finding for result in results for finding in result.verdict.findings]
    assert [finding for finding in findings if finding.level != "warn"] == []
