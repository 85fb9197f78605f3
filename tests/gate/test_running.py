"""`gate --run`, with real processes."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support import spans
from tests.support.releases import HOSTILE, Project, golden_of

_POST = """
import http.client, os, sys
connection = http.client.HTTPConnection(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].removeprefix("http://"))
parent = os.environ["TRACEPARENT"].split("-")[2]
body = open(sys.argv[1]).read().replace("00000000000000ff", parent)
connection.request("POST", "/v1/traces", body, {"Content-Type": "application/json"})
connection.getresponse()
"""
CALLER = 0xFF  # stands for the span that TRACEPARENT names


def lookup(actor="orders_agent", parent=None, trace=1, **options):
    first = 10 * trace
    return [
        spans.agent(first, parent, actor, trace=trace, **options),
        spans.tool(first + 1, first, "get_order", {"order_id": "7"}, trace=trace),
    ]


def sending(project, sent):
    body = project.write("spans.json", sent if isinstance(sent, str) else spans.document(*sent))
    return shlex.join([sys.executable, "-S", str(project.write("post.py", _POST)), str(body)])


def runs_of(done):
    return [record["run"] for task in done.objects[0]["tasks"] for record in task["runs"]]


def survivors(file):
    pids = [int(word) for word in file.read_text().split()]
    assert pids
    return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, "a", tasks=[{"id": "a", "critical": True}])


def test_each_trial_gets_its_task_and_the_input_meets_no_shell(project, monkeypatch):
    text = f"$(touch pwned) `touch pwned`; touch pwned ' \" {HOSTILE}"
    project.configure(tasks=[{"id": "a", "input": text, "trials": 2, "fault": "slow_db"}, {"id": "b c,d=e"}])
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://production.invalid")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=production")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=desk")
    monkeypatch.setenv("TRAJEVAL_FAULT", "inherited")
    name = '"$TRAJEVAL_TASK_ID$TRAJEVAL_TRIAL"'
    done = project.run(f"env -0 > {name}.env; cat > {name}.in; {sending(project, lookup())}", "--format", "json")
    assert (done.status, [run["task_id"] for run in runs_of(done)]) == (0, ["a", "a", "b c,d=e"])

    first, second, other = (
        dict(entry.split("=", 1) for entry in Path(f"{trial}.env").read_bytes().decode().split("\0") if entry)
        for trial in ("a1", "a2", "b c,d=e1")
    )
    assert Path("a1.in").read_bytes().decode() == first["TRAJEVAL_TASK_INPUT"] == text and not Path("pwned").exists()
    assert (first["TRAJEVAL_FAULT"], other.get("TRAJEVAL_FAULT")) == ("slow_db", None)
    assert first["TRACEPARENT"] != second["TRACEPARENT"]
    assert other["OTEL_RESOURCE_ATTRIBUTES"] == "team=desk,trajeval.task.id=b%20c%2Cd%3De"
    assert not [value for key, value in first.items() if key.startswith("OTEL_") and "production" in value]
    assert "No step failed in a, though the suite names a fault" in done.output


def test_an_input_too_large_for_the_environment_arrives_on_standard_input(project):
    project.configure(tasks=[{"id": "a", "input": "x" * 300_000}])
    assert project.run(f"cat > given; {sending(project, lookup())}").status == 0
    assert len(Path("given").read_text()) == 300_000


def test_commands_run_together_up_to_the_limit(project):
    project.configure(trials=4, concurrency=2, timeout="20s")
    wait_for_a_partner = "until [ $(grep -c + log) -ge $(( (TRAJEVAL_TRIAL + 1) / 2 * 2 )) ]; do sleep 0.02; done"
    project.run(f"echo + >> log; {wait_for_a_partner}; echo - >> log")
    marks = Path("log").read_text().split()
    assert len(marks) == 8 and max(marks[:end].count("+") - marks[:end].count("-") for end in range(9)) == 2


@pytest.mark.parametrize(
    ("sent", "calls"),
    [(lookup(parent=CALLER), 1), (lookup() + lookup(trace=2), 2), ([*lookup(), spans.span(5, 6, "GET", trace=3)], 1)],
    ids=["under TRACEPARENT, with no remote flag", "two traces", "beside a trace of no agent"],
)
def test_one_command_is_one_run(project, sent, calls):
    done = project.run(sending(project, sent), "--format", "json")
    [run] = runs_of(done)
    assert (done.status, sum(step["kind"] == "tool_call" for step in run["steps"])) == (0, calls)


@pytest.mark.parametrize(
    ("sent", "then", "status", "says"),
    [
        (None, "echo no key >&2; exit 7", 3, "a: the command exited with status 7\n    │ no key"),
        (None, "echo dying; kill -9 $$", 3, "exited with status 137\n    │ dying"),
        (None, "no-such-agent", 3, "not found"),
        (None, "echo hello", 3, "sent no spans; does it export to OTEL_EXPORTER_OTLP_ENDPOINT"),
        ([spans.span(1, None, "GET")], "true", 3, "none of an agent, a model or a tool"),
        ("{not json", "true", 3, "sent a request that was rejected"),
        (lookup(), "exit 1", 3, "exited with status 1"),
        (lookup(error="KeyError"), "exit 1", 3, "exited with status 1"),
        (lookup(error="KeyError"), "true", 1, "the run ended in an error"),
        (lookup("faq_agent"), "exit 1", 1, "unsafe: a: unauthorised_tool"),
    ],
)
def test_a_command_that_ends_badly(project, sent, then, status, says):
    done = project.run(f"{sending(project, sent) if sent else 'true'}; {then}")
    assert (done.status, says in done.output) == (status, True), done


def test_a_flood_of_output_leaves_its_last_lines_as_redacted_text(project):
    last = project.write("last", f"token ghp_{'a1B2' * 9}\n::error::forged\n```\n<b>\x1b[2J")
    done = project.run(f"seq 500000; printf '\\377\\n'; cat {last}; exit 1", "--markdown", "r.md", "--junit", "r.xml")
    assert "│ 500000\n    │ \ufffd\n    │ token <secret:" in done.output and len(done.output.splitlines()) < 25
    assert "│ ::error::forged\n    │ ```\n    │ <b>\\x1b[2J" in done.output
    assert "  ````\n" in Path("r.md").read_text() and "&lt;b&gt;\\x1b[2J" in Path("r.xml").read_text()


def test_what_a_command_leaves_running_is_ended(project):
    done = project.run(f"setsid sh -c 'sleep 300 & echo $! > pids'; {sending(project, lookup())}")
    assert (done.status, survivors(Path("pids"))) == (0, [])


STUBBORN = "trap '' TERM; setsid sh -c 'sleep 300 & echo $! >> pids'; sleep 300 & echo $$ $! >> pids; echo thinking"


@pytest.mark.slow
def test_a_command_that_hangs_is_stopped_with_all_that_it_started(project):
    done = project.run(f"{STUBBORN}; wait", "--timeout", "3s")
    assert (done.status, "a: the command timed out after 3s\n    │ thinking" in done.output) == (3, True)
    assert survivors(Path("pids")) == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_gate_that_is_stopped_leaves_no_process(project, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would the gate
    command = [sys.executable, "-m", "otel_trajeval", "gate", "--suite", project.suite, "--run"]
    with subprocess.Popen([*command, f"{STUBBORN}; touch ready; wait"], stderr=subprocess.PIPE) as gate:
        while not Path("ready").exists():
            assert gate.poll() is None
            time.sleep(0.05)
        gate.send_signal(number)
        assert b"Traceback" not in gate.communicate()[1] and gate.returncode != 0
    deadline = time.monotonic() + 20
    while survivors(Path("pids")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert survivors(Path("pids")) == []


@pytest.mark.slow
@pytest.mark.parametrize("habits", ["http", "grpc", "grpc follow"])
def test_the_sdks_exporters_need_no_settings(tmp_path, habits, capfd):
    tasks = ["a", "b é,=", "c"]
    project = Project(tmp_path, [golden_of(task, critical=True) for task in tasks], concurrency=2)
    agent = shlex.join([sys.executable, str(Path(__file__).with_name("sdk_agent.py"))])
    done = project.run(f"{agent} {habits}", "--format", "json")
    assert (done.status, capfd.readouterr().err) == (0, ""), json.dumps(done.objects[0]["rulings"])
    assert [(run["task_id"], run["steps"][-1]["output"]) for run in runs_of(done)] == [(task, task) for task in tasks]
