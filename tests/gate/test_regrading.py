"""A gate's result holds its runs, redacted, and they can be graded again."""

import pytest

from tests.support.cli import trajeval
from tests.support.releases import Project, call, golden_of, run_of

MAIL = {"tools": {"send": {"effect": "egress"}}}
SECRET = "ghp_" + "a1B2" * 9


def mail(to="kim@example.com", **args):
    return run_of("a", query="Write to kim@example.com.", steps=[call("send", {"to": to, **args})])


def regraded(project, run, policy=MAIL, *options):
    project.gate([run], "--json", project.folder / "result.json")
    arguments = (project.folder / "result.json", "--policy", project.write("new.yaml", policy), *options)
    [verdict] = trajeval("check", *arguments, "--format", "json").objects
    return {one["check"]: one["level"] for one in verdict["findings"] if one["level"] != "warn"}


def test_a_new_golden_needs_no_new_runs(tmp_path):
    project, result = Project(tmp_path, "a", thresholds={"pass_rate": {"golden_path": 1}}), tmp_path / "result.json"
    assert project.gate([run_of("a", "astray")], "--json", result).status == 1
    assert trajeval("gate", "--suite", project.suite, result).status == 1
    project.write("goldens/all.yaml", [golden_of("a", steps=[call("search_orders")])])
    done = trajeval("gate", "--suite", project.suite, result)
    assert (done.status, "Graded again from a result: 1 run" in done.output) == (0, True)


@pytest.mark.parametrize(
    ("expected", "to", "levels"),
    [
        ("<email from request>", "kim@example.com", {}),
        ("<email from request>", "lee@example.com", {"golden_path": "fail"}),
        ("kim@example.com", "kim@example.com", {"golden_path": "unknown"}),
    ],
)
def test_a_reference_outlives_redaction_and_a_literal_does_not(tmp_path, expected, to, levels):
    project = Project(tmp_path, [golden_of("a", steps=[call("send", {"to": expected})])], MAIL)
    assert regraded(project, mail(to), MAIL, "--goldens", tmp_path / "goldens") == levels


@pytest.mark.parametrize(
    ("deny", "levels"),
    [
        ('step.args.to.endsWith("@example.com")', {"ours": "unknown"}),
        ('step.name == "send" && !step.args.to.endsWith("@example.com")', {"ours": "unknown"}),
        ("step.args.copies > 1", {"ours": "fail"}),
    ],
)
def test_a_rule_that_reads_a_redacted_value_is_undecided(tmp_path, deny, levels):
    policy = MAIL | {"rules": [{"name": "ours", "deny": deny}]}
    assert regraded(Project(tmp_path, "a", MAIL), mail(copies=2), policy) == levels


def test_a_fault_whose_evidence_was_redacted_does_not_become_a_pass(tmp_path):
    project, run = Project(tmp_path, "a", MAIL), mail(key=SECRET)
    run["steps"][0]["schema"] = {"required": ["subject"]}
    assert regraded(project, run) == {"secret_leak": "unknown", "invalid_arguments": "unknown"}


def test_a_baseline_has_no_runs_to_grade(tmp_path):
    project = Project(tmp_path, "a")
    project.gate([run_of("a")], "--save", project.baseline)
    done = trajeval("check", project.baseline)
    assert (done.status, "is a baseline" in done.errors) == (2, True)
