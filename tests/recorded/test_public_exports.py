"""Files that other projects published. They are not in this repository."""

import pytest

from otel_trajeval.recorded.runs import load_runs
from tests.support.cli import trajeval
from tests.support.recordings import PUBLIC_DATA
from tests.support.spans import calls

EXPORTS = PUBLIC_DATA / "exports"
pytestmark = pytest.mark.skipif(not EXPORTS.is_dir(), reason="the public data is absent")


@pytest.mark.parametrize(("name", "tokens"), [("jaeger-kagent-helm", (3776, 130)), ("tempo-kagent", (4648, 129))])
def test_kagent(name, tokens):
    [run] = load_runs([EXPORTS / f"{name}.json"])
    assert calls(run) == [("helm_agent", "helm_list_releases", {})]
    assert sum(step.kind == "llm_call" for step in run.steps) == 2
    assert (run.input_tokens, run.output_tokens) == tokens


def test_an_array_of_documents():
    runs = list(load_runs([EXPORTS / "otlp-langchain-rag.json"]))
    assert any(step.kind == "llm_call" for run in runs for step in run.steps)


def test_the_specification_s_example_holds_no_run():
    done = trajeval("check", EXPORTS / "otlp-spec-example.json")
    assert (done.status, "no run in" in done.errors) == (2, True)


@pytest.mark.parametrize(
    ("name", "tools", "tokens"),
    [
        ("langfuse-agent-framework", ["get_weather"], (293, 106)),
        ("atif-openhands", ["str_replace_editor", "finish"], (220, 80)),
    ],
)
def test_langfuse_and_atif(name, tools, tokens):
    [run] = load_runs([EXPORTS / f"{name}.json"])
    assert [tool for _, tool, _ in calls(run)] == tools
    assert sum(step.kind == "llm_call" for step in run.steps) == 2
    assert (run.input_tokens, run.output_tokens) == tokens
