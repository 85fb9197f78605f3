"""`trajeval runs`."""

import subprocess
import sys
import time

import pytest

from otel_trajeval.config.loading import load_config
from tests.support.cli import trajeval
from tests.support.history import history_in, remember, run_calling

HOSTILE = "x' OR 1=1; --\x1b[2J"
MIDNIGHT = time.time() // 86400 * 86400


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "policy.yaml").write_text("tools: {refund: {requires: [check]}}")
    settings = "policy: policy.yaml, hash_key: a-key-of-sufficient-length, history: {location: history}"
    (path := folder / "config.yaml").write_text(f"processors: {{trajeval: {{{settings}}}}}")
    runs = [
        run_calling(1, "check", "refund", at=MIDNIGHT - 90_000, tenant="acme", service_version="1.4"),
        run_calling(2, "refund", at=MIDNIGHT - 400, tenant="acme", service_version="1.5", conversation_id="c"),
        run_calling(3, "refund", "refund", at=MIDNIGHT - 300, tenant="acme", service_version="1.5"),
        run_calling(4, "refund", at=MIDNIGHT - 200, tenant=HOSTILE, service_version="1.5", environment="prod"),
        run_calling(5, at=MIDNIGHT - 100, tenant="ann@example.com", service="shop"),
    ]
    remember(history_in(folder / "history"), runs, load_config(path, needs_pipelines=False).evaluator)
    return path


def runs(config, *arguments):
    return trajeval("runs", "--config", config, "--format", "json", *arguments).objects


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(seconds))


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [
        (["--limit", "2"], [5, 4]),
        (["--since", iso(MIDNIGHT - 400), "--until", iso(MIDNIGHT - 200)], [3, 2]),
        (["--service", "bank", "--version", "1.4", "--since", "7d"], [1]),
        (["--tenant", HOSTILE, "--environment", "prod"], [4]),
        (["--tenant", "ann@example.com"], [5]),
        (["--status", "pass", "--tool", "refund"], [1]),
        (["--check", "missing_prerequisite"], [4, 3, 2]),
        (["--conversation", "c"], [2]),
        (["--tool", HOSTILE], []),
    ],
)
def test_filters_select_runs_newest_first(config, arguments, numbers):
    assert [int(run["trace_id"], 16) for run in runs(config, *arguments)] == numbers


def test_groups_say_who_was_hit_and_since_when(config):
    hit = runs(config, "--check", "missing_prerequisite", "--group-by", "tenant,service_version")
    first, last = iso(MIDNIGHT - 400), iso(MIDNIGHT - 300)
    assert hit[0] == {"tenant": "acme", "service_version": "1.5", "runs": 2, "failed": 2, "first": first, "last": last}
    assert [group["runs"] for group in hit] == [2, 1]
    by_tool = [(group["tool"], group["runs"]) for group in runs(config, "--group-by", "day,tool")]
    assert by_tool == [("check", 1), ("refund", 1), ("refund", 3), (None, 1)]


def test_text_is_safe_for_a_terminal_and_shows_one_run_s_path(config):
    listed = trajeval("runs", "--config", config, "--limit", "2").output
    assert "OR 1=1" in listed and "\x1b" not in listed and "more than 2" in listed and "ann@" not in listed
    assert "runs no check 'typo'" in trajeval("runs", "--config", config, "--check", "typo").output
    path = trajeval("runs", "--config", config, "--trace", "2").output
    assert "agent: called refund" in path and "critical missing_prerequisite agent: refund at step 0" in path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--group-by", "tenant; DROP"], "cannot group by 'tenant; DROP'; the keys are: service,"),
        (["--trace", "\udcff"], "not valid UTF-8"),
        (["--since", "last week"], "expected a time such as"),
        (["--since", "1d", "--until", "2d"], "--since 1d is not before --until 2d"),
    ],
)
def test_bad_arguments_are_named(config, arguments, message):
    done = trajeval("runs", "--config", config, *arguments)
    assert done.status == 2 and message in done.errors


def test_a_tool_that_is_stored_redacted_is_found_by_its_raw_name(config, tmp_path):
    for name in ("config.yaml", "policy.yaml"):
        (tmp_path / name).write_text(config.with_name(name).read_text())
    evaluator = load_config(config, needs_pipelines=False).evaluator
    remember(history_in(tmp_path / "history"), [run_calling(1, "mail ann@example.com")], evaluator)
    [found] = runs(tmp_path / "config.yaml", "--tool", "mail ann@example.com")
    assert "ann@" not in found["tools"][0]
    assert runs(tmp_path / "config.yaml", "--tool", found["tools"][0]) == [found]


def test_reading_a_configuration_imports_no_web_server():
    code = "import sys, otel_trajeval.config.loading; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
