import subprocess
import sys

import msgspec
import pytest

import otel_trajeval
from tests.support.cli import trajeval
from tests.support.recordings import recording
from tests.support.releases import Project, run_of


def test_the_public_names():
    guard = ["Decision", "Guard", "GuardedRun"]
    assert otel_trajeval.__all__ == [*guard, "InputError", "Result", "Trajectory", "Verdict", "evaluate", "load"]
    assert all(getattr(otel_trajeval, name) for name in otel_trajeval.__all__)


def test_its_verdicts_are_those_of_check():
    files = [recording(f"google-adk-native/{name}") for name in ("clean", "loop", "no_content")]
    results = otel_trajeval.evaluate(otel_trajeval.load(*files))
    assert msgspec.json.decode(msgspec.json.encode([result.verdict for result in results])) == (
        trajeval("check", *files, "--format", "json").objects
    )
    assert [result.passed for result in results] == [True, False, False]


def test_a_failure_is_explained_beside_the_golden(tmp_path):
    runs = Project(tmp_path, ["status"]).record([run_of("status", "astray")])
    [result] = otel_trajeval.evaluate(str(runs), policy=tmp_path / "policy.yaml", goldens=tmp_path / "goldens")
    lines = result.explain().splitlines()
    assert "fail golden_path" in lines[1]
    assert [line[0] for line in lines if "search_orders(" in line or "get_order(" in line] in (["+", "-"], ["-", "+"])


def test_bad_input_is_one_kind_of_error(tmp_path):
    with pytest.raises(otel_trajeval.InputError, match="absent"):
        otel_trajeval.load(tmp_path / "absent.json")


def test_the_plugin_imports_nothing_but_itself():
    code = """
import pytest, sys
before = {*sys.modules}
import otel_trajeval.pytest_plugin
print(*sorted({*sys.modules} - before))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["otel_trajeval", "otel_trajeval.pytest_plugin"]


FIXTURE = """
from otel_trajeval.testing import capture, expectation
from otel_trajeval.evaluation import Evaluator
capture.RECORDER.start()
capture.RECORDER.runs(Evaluator.load(None))
"""


@pytest.mark.parametrize(
    ("code", "also_unneeded"),
    [
        ("otel_trajeval.evaluate(runs, policy=policy)", {"opentelemetry", "numpy", "rapidfuzz"}),
        ("otel_trajeval.evaluate(runs, policy=policy, goldens=goldens)", {"opentelemetry"}),
        (FIXTURE, {"numpy", "rapidfuzz"}),
    ],
    ids=["evaluate", "with goldens", "fixture"],
)
def test_an_agents_process_does_not_import_what_only_the_service_and_commands_need(tmp_path, code, also_unneeded):
    runs = Project(tmp_path, ["status"]).record([run_of("status", "astray")])
    start = "import sys, otel_trajeval; runs, policy, goldens = sys.argv[1:]"
    command = [sys.executable, "-c", f"{start}\n{code}\nprint(*sys.modules)"]
    done = subprocess.run(
        [*command, runs, tmp_path / "policy.yaml", tmp_path / "goldens"], capture_output=True, text=True, check=True
    )
    imported = set(done.stdout.split())
    assert "otel_trajeval.evaluation" in imported
    service = {"aiohttp", "aiokafka", "anthropic", "cramjam", "grpc", "openai", "prometheus_client", "redis"}
    assert not imported & {*service, "click", "jinja2", "rich", *also_unneeded}
