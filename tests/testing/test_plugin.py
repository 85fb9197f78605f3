"""Each of these runs pytest, because the fixture installs global providers."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.releases import Project, golden_of

TESTS = """
import json
from importlib.metadata import entry_points
import pytest
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from otel_trajeval.testing.capture import logs

def agent(*tools, provider=trace, order="7"):
    tracer = provider.get_tracer("desk")
    who = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "orders_agent"}
    with tracer.start_as_current_span("invoke_agent orders_agent", attributes=who):
        for tool in tools:
            call = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": json.dumps({"order_id": order}),
                "gen_ai.tool.call.result": "ok",
            }
            tracer.start_span(f"execute_tool {tool}", attributes=call).end()

def agent_that_logs_its_content(provider):
    # No span shows the call: only the request and its result, both in log records.
    tracer, logger = trace.get_tracer("desk"), provider.get_logger("desk")
    logger.emit(logs.LogRecord(body="outside any span"))
    who = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "orders_agent"}
    chat = {"gen_ai.operation.name": "chat"}
    call = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": {"order_id": "7"}}}
    with tracer.start_as_current_span("invoke_agent orders_agent", attributes=who):
        with tracer.start_as_current_span("chat", attributes=chat):
            logger.emit(logs.LogRecord(event_name="gen_ai.choice", body={"message": {"tool_calls": [call]}}))
        with tracer.start_as_current_span("chat", attributes=chat):
            named = {"event.name": "gen_ai.tool.message"}
            logger.emit(logs.LogRecord(attributes=named, body={"id": "c1", "content": "shipped"}))

def test_events_from_the_global_provider(trajectory):
    agent_that_logs_its_content(logs.get_logger_provider())
    trajectory.assert_path(("get_order", {"order_id": "7"}))

def test_events_from_its_own_provider(trajectory):
    provider = entry_points(group="opentelemetry_logger_provider")["sdk_logger_provider"].load()()
    trajectory.watch(provider)
    agent_that_logs_its_content(provider)
    assert provider.force_flush()
    provider.shutdown()
    trajectory.assert_path(("get_order", {"order_id": "7"}))

def test_good(trajectory):
    agent("get_order")
    trajectory.assert_passes(task="status")
    trajectory.assert_path(("get_order", {"order_id": "7"}))

def test_own_provider_and_clear(trajectory):
    class Unhashable(TracerProvider):
        __hash__ = None

    trajectory.watch(provider := Unhashable())
    agent("wipe")
    trajectory.clear()
    agent("get_order", provider=provider)
    assert [result.passed for result in trajectory.results()] == [True]

def test_under_a_span_that_is_still_open(trajectory):
    with trace.get_tracer("test").start_as_current_span("test"):
        agent("get_order")
        trajectory.assert_passes()

@pytest.mark.trajeval(policy=None)
def test_the_marker_overrides_the_settings(trajectory):
    agent("wipe")
    trajectory.assert_passes()

def test_forbidden(trajectory):
    agent("wipe")
    trajectory.assert_passes()

def test_astray(trajectory):
    agent("get_order", order="8")
    trajectory.assert_passes(task="status")

def test_other_path(trajectory):
    agent("get_order", "track_parcel")
    trajectory.assert_path("get_order")

def test_nothing_ran(trajectory):
    trajectory.assert_passes()

def test_other_service(trajectory):
    trajectory.watch(provider := TracerProvider(resource=Resource({"service.name": "desk"})))
    agent("get_order", provider=provider)
    trajectory.assert_passes(task="elsewhere")

def test_misspelt_task(trajectory):
    agent("get_order")
    trajectory.assert_passes(task="staus")
"""


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """By test: what it failed with, or nothing."""
    project = Project(tmp_path_factory.mktemp("plugin"), ["status", golden_of("elsewhere", service="shop")])
    project.write("pytest.ini", "[pytest]\ntrajeval_policy = policy.yaml\ntrajeval_goldens = goldens\n")
    project.write("test_desk.py", TESTS)
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=out.xml"], cwd=project.folder, capture_output=True)
    cases = ElementTree.parse(project.folder / "out.xml").iter("testcase")
    return {case.get("name").removeprefix("test_"): "".join(part.get("message") for part in case) for case in cases}


def test_good_runs_pass_and_each_other_test_says_why_it_failed(failures):
    causes = {
        "forbidden": "critical unauthorised_tool: orders_agent called wipe",
        "astray": 'get_order(order_id="8") | orders_agent: get_order(order_id="7")',
        "other_path": "track_parcel at step 2, which was not expected",
        "nothing_ran": "no span was captured",
        "other_service": "did not apply: it is for service shop, not desk",
        "misspelt_task": "no golden or postcondition is for task 'staus'",
    }
    assert len(failures) == 12
    assert {name for name, message in failures.items() if message} == causes.keys()
    for name, cause in causes.items():
        assert cause in failures[name]
