"""An exemption hides only what it names, until a time, and what it hides is counted."""

import json
import pickle
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from msgspec import UNSET

from otel_trajeval.checks.selection import load_checks
from otel_trajeval.model import Finding, InputError
from otel_trajeval.model.verdict import Exempted
from otel_trajeval.policy.exemptions import Until
from otel_trajeval.storage.ledger import SqliteLedger
from tests.checks.test_turns import accused, approved, turn
from tests.support.cli import trajeval
from tests.support.policies import call, evaluator_for, hidden, levels, typed, verdict_of
from tests.support.service import Rig
from tests.support.spans import agent, request, tool

SCOPE = {"tenant": "globex", "service_version": "1.10", "conversation_id": "chat-7", "trace_id": "ab" * 16}


def locked(**keys):
    exemption = {"check": "unauthorised_tool", "until": "2999-01-01", "reason": "incident", **keys}
    return {"agents": {"desk": {"tools": ["look"]}}, "exemptions": [exemption]}


@pytest.mark.parametrize("key", SCOPE)
def test_it_covers_only_runs_that_show_the_value(key):
    evaluator = evaluator_for(locked(**{key: SCOPE[key]}))
    runs = [SCOPE, SCOPE | {key: SCOPE[key][:-1] + "1"}, {name: SCOPE[name] for name in SCOPE if name != key}]
    assert [evaluator.evaluate(typed(call("pay"), **fields)).status for fields in runs] == ["pass", "fail", "fail"]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        (SCOPE, "pass"),
        (SCOPE | {"tool": "other"}, "fail"),
        (SCOPE | {"service_version": "1.1"}, "fail"),
        ({"tenant": ["initech", "glob*"]}, "pass"),
        ({"tenant": "Globex"}, "fail"),
        ({"trace_id": "AB" * 16}, "pass"),
    ],
)
def test_every_key_must_match(keys, status):
    assert verdict_of(locked(**keys), typed(call("pay"), **SCOPE)).status == status


@pytest.mark.parametrize(
    ("until", "ends"),
    [
        ("2027-03-01", "2027-03-02T00:00"),
        (date(2027, 3, 1), "2027-03-02T00:00"),
        ("2027-03-01T06:00:00Z", "2027-03-01T06:00"),
        ("2027-03-02 01:30+02:00", "2027-03-01T23:30"),
    ],
)
def test_it_ends_at_its_time(until, ends, monkeypatch):
    end = datetime.fromisoformat(ends).replace(tzinfo=UTC).timestamp()
    evaluator = evaluator_for(locked(until=until))
    for now, status in ((end - 1, "pass"), (end, "fail")):
        monkeypatch.setattr("time.time", lambda now=now: now)
        assert evaluator.evaluate(typed(call("pay"))).status == status
    copy = pickle.loads(pickle.dumps(Until.parse(until)))
    assert (copy, copy.ends) == (date(2027, 3, 1), end)


def test_what_is_hidden_is_counted_in_the_verdict():
    run = typed(call("pay"), call("pay", {"n": 2}), call("wipe"), **SCOPE)
    verdict = verdict_of(locked(tenant="globex"), run)
    assert verdict.exempted == [Exempted("unauthorised_tool", "critical", 2, "2999-01-01", "incident")]
    assert (verdict.safety_pass, verdict.structural_flags) == (True, [])
    assert verdict.without_judgement().exempted == verdict.exempted
    assert verdict_of(locked(tenant="initech"), run).exempted is UNSET


def test_the_service_counts_each_hidden_finding_once_and_pages_for_another_tenant(tmp_path):
    rig = Rig(tmp_path, policy=locked(tenant="globex"))

    def totals_after(*spans):
        rig.send(request(*spans))
        rig.wait(10)
        hidden = rig.total("trajectory.findings.exempted", check="unauthorised_tool", level="critical")
        return hidden, rig.total("trajectory.safety_failures")

    assert totals_after(agent(1, None, "desk", {"trajeval.tenant.id": "globex"}), tool(2, 1, "pay", {})) == (1, 0)
    assert totals_after(tool(3, 1, "look", {})) == (1, 0)
    assert totals_after(tool(4, 1, "wipe", {})) == (2, 0)
    other = agent(1, None, "desk", {"trajeval.tenant.id": "initech"}, trace=2)
    assert totals_after(other, tool(2, 1, "pay", {}, trace=2)) == (2, 1)


def test_an_undecided_finding_is_hidden_only_for_its_own_tool():
    policy = locked(check="big", tool="pay") | {"agents": {}}
    policy["rules"] = [{"name": "big", "deny": "step.args.amount > 5", "level": "critical"}]
    assert verdict_of(policy, typed(hidden("pay"))).safety_pass is True
    verdict = verdict_of(policy, typed(hidden("pay"), hidden("send")))
    assert (verdict.safety_pass, levels(verdict), verdict.exempted[0].level) == (None, {"big": "unknown"}, "unknown")


def test_check_says_what_was_hidden(tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(locked(tenant="globex")))
    runs = "\n".join(json.dumps({"tenant": name, "steps": [call("pay")]}) for name in ("globex", "initech"))
    done = trajeval("check", "-", "--policy", tmp_path / "policy.yaml", stdin=runs.encode())
    assert "exempt unauthorised_tool: 1 finding (critical) hidden until 2999-01-01; incident" in done.output
    assert done.output.endswith("2 runs: 1 pass, 1 fail, 0 inconclusive; exemptions hid 1 finding\n")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({"trace_id": f"{2:032x}"}, []), ({"trace_id": f"{1:032x}"}, [2]), ({"conversation_id": "chat"}, [])],
)
def test_a_turn_that_is_blamed_late_is_exempt_by_its_own_values(keys, expected):
    policy = locked(check="duplicate_effect", **keys) | {"agents": {}, "tools": {"pay": {"effect": "write"}}}
    with closing(SqliteLedger(None)) as ledger:
        assert accused(evaluator_for(policy), [turn(2), turn(1)], ledger) == expected


def test_an_exempt_conversation_does_not_hide_the_fault_that_it_reveals_in_another():
    policy = locked(check="*", conversation_id="chat-1") | {"tools": {"pay": {"approval": True}}, "agents": {}}
    with closing(SqliteLedger(None)) as ledger:
        assert accused(evaluator_for(policy), [approved(2), approved(1)], ledger) == [2]


@pytest.mark.parametrize(
    ("keys", "known", "agent", "expected"),
    [
        ({"tenant": "globex"}, {}, "desk", True),
        ({"tenant": "globex"}, {"tenant": "initech"}, "desk", False),
        ({"agent": "night"}, {}, None, True),
        ({"agent": "night"}, {}, "desk", False),
        ({"check": "retry_storm"}, {}, None, False),
        ({"until": "2020-01-01"}, {}, None, False),
    ],
)
def test_what_an_open_run_does_not_show_yet_may_match(keys, known, agent, expected):
    runner = evaluator_for(locked(**keys)).checks.for_service(None)
    finding = Finding(check="unauthorised_tool", level="critical", message="", agent=agent, tool="pay")
    assert runner.may_be_exempt(finding, typed(**known)) is expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tenant:", "it is empty"),
        ("tenant: ''", "it is empty"),
        ("tenant: []", "it is empty"),
        ("tenant: {id: 1}", "expected a name"),
        ("tenant: <email:7312f500>", "placeholder"),
        ("service_version: 1.10", "put it in quotes"),
        ("until: 2999-01-01T06:00", "has no time zone"),
        ("until: 2999-02-30", "expected a day or a time"),
        ("until: 2h", "expected a day or a time"),
    ],
)
def test_a_value_that_could_hide_the_wrong_runs_is_refused(line, message, tmp_path):
    rest = "" if line.startswith("until") else "    until: 2999-01-01\n"
    (tmp_path / "policy.yaml").write_text(f"exemptions:\n  - check: retry_storm\n    {line}\n{rest}")
    with pytest.raises(InputError, match=f"policy.yaml:3: .*{message}"):
        load_checks(tmp_path / "policy.yaml")


@pytest.mark.parametrize("key", ["tenant", "service_version", "conversation_id"])
@pytest.mark.parametrize(
    ("written", "recorded", "status"),
    [("cafe\u0301", "caf\xe9", "pass"), ("caf\xe9", "cafe\u0301", "pass"), ("cafe*", "cafe\u0301", "fail")],
)
def test_an_accent_matches_however_it_is_composed(key, written, recorded, status):
    assert verdict_of(locked(**{key: written}), typed(call("pay"), **{key: recorded})).status == status
