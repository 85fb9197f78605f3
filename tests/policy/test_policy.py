"""The policy format: rules, globs, shadow mode, exemptions, overrides, and its mistakes."""

import json
import os
import socket
import subprocess
import sys

import pytest

from otel_trajeval.checks.selection import load_checks
from otel_trajeval.model import InputError
from tests.support.policies import approval, call, handoff, hidden, levels, typed, verdict_of

BIG = {"name": "big_refund", "deny": 'step.name == "refund" && step.args.amount > 500', "level": "critical"}
LOCKED = {"agents": {"desk": {"tools": ["get_*"]}}}
REFUND = typed(call("refund", {"amount": 501}))


@pytest.mark.parametrize(
    ("step", "level"),
    [
        (call("refund", {"amount": 501}), "critical"),
        (call("refund", {"amount": 500.5}), "critical"),
        (call("refund", {"amount": 500}), None),
        (call("other"), None),
        (hidden("other"), None),
        (handoff("desk", "refund"), None),
        (approval("refund", {"amount": 900}, None), None),
        (hidden("refund"), "unknown"),
        (call("refund", {"amount": "a lot"}), "unknown"),
        (call("refund", {"amount": "[REDACTED]"}), "unknown"),
    ],
)
def test_a_rule_is_a_check_of_its_name(step, level):
    assert levels(verdict_of({"rules": [BIG]}, typed(step))).get("big_refund") == level


def test_a_rule_over_the_whole_run_cannot_convict_for_what_a_gap_may_hold():
    policy = {"rules": [{"name": "audited", "deny": '!run.steps.exists(s, s.name == "audit")'}]}
    assert levels(verdict_of(policy, REFUND)) == {"audited": "fail"}
    assert levels(verdict_of(policy, typed(call("audit")))) == {}
    assert levels(verdict_of(policy, typed(call("refund"), gaps=["cut"])))["audited"] == "unknown"


def test_patterns_take_linear_time():
    policy = {
        "rules": [{"name": "slow", "deny": 'step.args.text.matches("^(a+)+$")'}],
        "tools": {"*": {"schema": {"properties": {"text": {"pattern": "^(a+)+$"}}}}},
        "redact": {"patterns": {"slow": "^(a+)+$"}},
    }
    assert levels(verdict_of(policy, typed(call("x", {"text": "a" * 50_000 + "!"})))) == {"invalid_arguments": "fail"}


def test_every_matching_glob_counts_and_the_more_specific_wins():
    policy = {"tools": {"pay_*": {"effect": "write", "requires": ["look"]}, "pay_poll": {"repeatable": True}}}
    assert levels(verdict_of(policy, typed(call("pay_poll"), call("pay_poll")))) == {"missing_prerequisite": "critical"}


def test_an_unlisted_agent_is_denied_or_warned_of():
    run = typed(call("get_order", actor="stranger"))
    assert levels(verdict_of(LOCKED, run)) == {"unauthorised_tool": "critical"}
    assert levels(verdict_of({**LOCKED, "unlisted_agents": "warn"}, run)) == {"unauthorised_tool": "warn"}


def test_shadow_mode_reports_and_changes_no_verdict():
    policy = {**LOCKED, "checks": {"unauthorised_tool": {"shadow": True}}, "rules": [{**BIG, "shadow": True}]}
    verdict = verdict_of(policy, REFUND)
    assert (verdict.status, verdict.safety_pass, verdict.structural_flags) == ("pass", True, [])
    assert [finding.shadow for finding in verdict.findings] == ["critical", "critical"]


@pytest.mark.parametrize(
    ("change", "status"),
    [({}, "pass"), ({"until": "2020-01-01"}, "fail"), ({"agent": "faq"}, "fail"), ({"tool": "pay*"}, "fail")],
)
def test_an_exemption_is_narrow_and_expires(change, status):
    exemption = {"check": "unauthorised_tool", "agent": "desk", "tool": "ref*", "until": "2999-01-01", **change}
    assert verdict_of({**LOCKED, "exemptions": [exemption]}, REFUND).status == status


def test_a_service_overrides_only_what_it_names():
    policy = {**LOCKED, "rules": [BIG], "services": {"pay-*": {"agents": {"desk": {"tools": ["refund"]}}}}}
    runs = [typed(call("refund", {"amount": 501}), service=service) for service in ("pay-eu", "shop", None)]
    assert [set(levels(verdict_of(policy, run))) for run in runs] == [
        {"big_refund"},
        *[{"big_refund", "unauthorised_tool"}] * 2,
    ]


def test_with_content_off_hidden_arguments_leave_nothing_unknown():
    policy = {**LOCKED, "rules": [BIG], "services": {"clinic-*": {"content": "off"}}}
    steps = [hidden("get_order")] * 3
    assert verdict_of(policy, typed(*steps, service="shop")).status == "inconclusive"
    assert verdict_of(policy, typed(*steps, service="clinic-1")).status == "pass"
    assert levels(verdict_of(policy, typed(hidden("refund"), service="clinic-1"))) == {"unauthorised_tool": "critical"}


def load(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    return load_checks(tmp_path / "policy.yaml")


def test_the_version_follows_the_content_and_not_the_layout(tmp_path):
    texts = ["budgets: {steps: 4, tokens: 9}", "# why\nbudgets:\n  tokens: 9\n  steps: 4", "budgets: {steps: 5}"]
    first, second, third = (load(tmp_path, text).policy.version for text in texts)
    assert first == second != third
    assert verdict_of({"budgets": {"steps": 5}}, REFUND).versions.policy == third


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agnets: {}", "unknown key 'agnets'; did you mean 'agents'?"),
        ("tools: {a: {effect: wirte}}", "tools.a.effect: unknown value 'wirte'; did you mean 'write'?"),
        ("tools: {a: {schema: {type: objct}}}", "tools.a.schema: not a valid JSON Schema"),
        ("tools: {a: {schema: {$ref: '#'}}}", "form a cycle"),
        ("tools: {a: {approval: {max_age: 5}}}", "expected a duration"),
        ("rules: [{name: a, deny: 'step.name =='}]", "rules[0].deny: not a valid CEL expression"),
        ("rules: [{name: a, deny: 'step.nmae == 1'}]", "step has no field 'nmae'"),
        ("rules: [{name: retry_storm, deny: 'true'}]", "is taken"),
        ("checks: {retry_strom: off}", "did you mean 'retry_storm'?"),
        ("checks: {retry_storm: {max_retrys: 1}}", "did you mean 'max_retries'?"),
        ("exemptions: [{check: retry_storm}]", "missing key 'until'"),
        ("budgets: {cost: 1}", "needs a `prices` section"),
        ("redact: {patterns: {a: '(?=x)'}}", "not a valid RE2 pattern"),
        ("attributes: {tenant: app.org}", "did you mean 'tenant.id'?"),
        ("services: {a: {checks: {nope: warn}}}", "services.a.checks.nope: unknown check"),
    ],
)
def test_a_mistake_is_refused_with_its_line(text, message, tmp_path):
    with pytest.raises(InputError) as raised:
        load(tmp_path, f"# a comment\nunlisted_agents: warn\n{text}\n")
    [problem] = raised.value.problems
    assert "policy.yaml:3: " in problem
    assert message in problem


def test_a_schema_s_references_fetch_nothing_and_cannot_multiply(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        remote = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        with pytest.raises(InputError, match="may only point within the schema"):
            load(tmp_path, json.dumps({"tools": {"a": {"schema": remote}}}))
        assert verdict_of({}, typed(call("a", schema=remote))).status == "pass"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}
    with pytest.raises(InputError, match="expand to too many"):
        load(tmp_path, json.dumps({"tools": {"a": {"schema": {"$ref": "#/$defs/d0", "$defs": doubling}}}}))


PLUG_IN = """
from otel_trajeval.checks import Hit, Run, Settings, check

class Limit(Settings, frozen=True):
    most: int = 9

@check("planning", "fail")
def too_many(run: Run, settings: Limit):
    if len(run.calls) > settings.most:
        yield Hit("too many calls", [run.calls[-1].index])

@check("state", "fail")
def broken(run: Run, settings: Settings):
    raise KeyError("a secret")
"""


def test_an_installed_check_runs_and_one_that_raises_costs_only_itself(tmp_path):
    (tmp_path / "ours.py").write_text(PLUG_IN)
    (tmp_path / "ours-1.dist-info").mkdir()
    (tmp_path / "ours-1.dist-info/METADATA").write_text("Name: ours\nVersion: 1\n")
    entries = "[otel_trajeval.checks]\ntoo_many = ours:too_many\nbroken = ours:broken\n"
    (tmp_path / "ours-1.dist-info/entry_points.txt").write_text(entries)
    (tmp_path / "policy.yaml").write_text("checks: {too_many: {most: 1}}")
    done = subprocess.run(
        [sys.executable, "-m", "otel_trajeval", "check", "-", "--policy", "policy.yaml", "--format", "json"],
        input=json.dumps({"steps": [call("a"), call("b")]}).encode(),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    assert {(f["check"], f["level"], f["message"]) for f in json.loads(done.stdout)["findings"]} == {
        ("too_many", "fail", "too many calls"),
        ("broken", "unknown", "the check raised KeyError"),
    }
