"""The manual is true: generated pages are current, links lead somewhere, and examples load."""

import json
import re
import shlex
import shutil
from pathlib import Path

import jsonschema_rs
import pytest

from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.config.loading import load_config
from otel_trajeval.documents import parse_yaml
from otel_trajeval.gate.plan import plan_of
from otel_trajeval.gate.suite import load_suite
from otel_trajeval.goldens import load_goldens
from tests.support.cli import trajeval
from tests.support.recordings import PUBLIC_DATA
from tools import checks_page, false_alarms, metrics_page, policy_schema, settings_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These exit with 1, because some of the demo's runs break the policy. Every other command exits with 0.
FAILING_COMMANDS = {
    "check otel_trajeval/demo/runs --policy config/policy.yaml",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.mark.parametrize("tool", [checks_page, metrics_page, policy_schema, settings_page])
def test_a_generated_file_is_current(tool):
    assert tool.PAGE.read_text() == tool.render(), "run make docs"


@pytest.mark.slow
@pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="the public data is absent")
def test_the_false_alarm_counts_are_current():
    assert false_alarms.measure(PUBLIC_DATA) == checks_page.COUNTS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_policies_in_the_manual_load_and_meet_the_editors_schema():
    validator = jsonschema_rs.validator_for(json.loads(policy_schema.PAGE.read_text()))
    pages = ("README.md", "docs/policy.md", "docs/evidence.md", "docs/runbooks.md")
    pages += ("docs/recipes.md", "docs/rules.md")
    texts = [text for page in pages for text in blocks(page, "yaml")]
    for text in [*texts, (ROOT / "config/policy.yaml").read_text()]:
        [document] = parse_yaml(text.encode(), "example")
        CheckSet(document)
        validator.validate(document.data)
    for wrong in ({"agnets": {}}, {"tools": {"a": {"effect": "wirte"}}}, {"checks": {"retry_storm": {"max": 1}}}):
        assert not validator.is_valid(wrong)


def test_the_configuration_in_the_manual_loads(tmp_path):
    [text] = blocks("docs/configuration.md", "yaml")
    (tmp_path / "config.yaml").write_text(text)
    assert load_config(tmp_path / "config.yaml").memory_limiter.limit_mib == 1500


def test_the_canarys_policy_finds_a_write_in_the_canary_alone(tmp_path):
    (tmp_path / "policy.yaml").write_text(blocks("docs/runbooks.md", "yaml")[0])
    step = {"kind": "tool_call", "actor": "a", "name": "issue_refund"}
    runs = json.dumps([{"service": name, "steps": [step]} for name in ("desk", "desk-canary")]).encode()
    verdicts = trajeval("check", "-", "--policy", tmp_path / "policy.yaml", "--format", "json", stdin=runs).objects
    assert [verdict["safety_pass"] for verdict in verdicts] == [True, False]


def test_the_typed_run_in_the_manual_passes():
    [text] = blocks("docs/commands.md", "yaml")
    assert trajeval("check", "-", stdin=text.encode()).status == 0


def test_the_suite_in_the_manual_loads(tmp_path):
    shutil.copytree(ROOT / "examples/support_desk", tmp_path, dirs_exist_ok=True)
    (tmp_path / "suite.yaml").write_text(blocks("docs/gate.md", "yaml")[0])
    assert [task.trials for task in plan_of(load_suite(tmp_path / "suite.yaml"), ()).tasks] == [5, 3, 3, 3]


def test_the_python_in_the_manual_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(blocks("docs/python.md", "python")[0], {})
    assert "unauthorised_tool" in capsys.readouterr().out


def test_the_golden_in_the_manual_loads(tmp_path):
    [text] = blocks("docs/goldens.md", "yaml")
    (tmp_path / "refund.yaml").write_text(text)
    assert [golden.task_id for golden in load_goldens(tmp_path).goldens] == ["refund"]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("commands", "policy", "goldens", "judges", "console")),
    ],
)
def test_the_commands_that_end_by_themselves_run(page, tmp_path, monkeypatch):
    for folder in ("config", "goldens", "otel_trajeval/demo/runs", "tests/recordings/traces/pydantic-ai-native"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line[1:] for line in lines if line[:1] == ["trajeval"] and line[1] not in ("serve", "replay")]
    assert commands
    for command in commands:
        done = trajeval(*command)
        assert (done.status, done.errors) == (int(shlex.join(command) in FAILING_COMMANDS), ""), command
        assert done.output, command
