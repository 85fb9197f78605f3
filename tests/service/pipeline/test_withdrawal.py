"""Late spans take back what they disprove, and nothing else does."""

import json
import random
import sqlite3
from contextlib import closing

import msgspec
import pytest

from otel_trajeval.assembly.closed import decode_record
from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.checks.selection import load_checks
from otel_trajeval.cli.options import service_settings
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.recorded.recent import find_run
from otel_trajeval.service.checkers.withdrawal import basis_of, disproved
from otel_trajeval.service.outputs.handover import HandoverOutput
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.cli import trajeval
from tests.support.service import Rig, Service
from tests.support.spans import agent, read, request, span, tool, trace_hex

POLICY = {"tools": {"refund": {"requires": ["verify"]}, "wire": {"approval": True}, "pay": {"effect": "write"}}}
WITHDRAWAL = "trajectory.withdrawal"
ROOT, VERIFY, REFUND = agent(1, None, "desk"), tool(4, 1, "verify", {}), tool(5, 1, "refund", {"order": 1})
APPROVAL = span(4, 1, "review", {"trajeval.approval.decision": "granted", "trajeval.approval.tool": "wire"})


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, policy=POLICY, events="findings")


def close(rig, *spans):
    assert rig.send(request(*spans)) is None
    rig.wait(10)
    rig.assert_every_span_is_accounted_for()


def names(rig):
    return [name for _, name, _ in rig.events()]


def kept(rig, trace=1):
    return find_run(rig.config.processor, trace_hex(trace))


def use_policy(rig, policy):
    (rig.folder / "policy.yaml").write_text(json.dumps(policy))
    rig.config.evaluator.use_checks(load_checks(rig.folder / "policy.yaml"))


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("call", "late", "check"),
    [(REFUND, VERIFY, "missing_prerequisite"), (tool(5, 1, "wire", {}), APPROVAL, "missing_approval")],
)
def test_a_late_span_withdraws_the_finding_that_it_disproves_once(rig, call, late, check, restart):
    close(rig, ROOT, call)
    assert kept(rig)[1].status == "fail"
    rig.send(request(late))
    if restart:
        rig.restart()
    rig.wait(10)
    assert rig.total("trajectory.findings.withdrawn", check=check, level="critical", agent="desk") == 1
    assert rig.total("trajectory.runs") == (0 if restart else 1)
    run, verdict = kept(rig)
    assert (len(run.steps), verdict.status, verdict.findings) == (3, "pass", [])

    rig.restart()
    close(rig, late, tool(9, 1, "look", {}))
    finding, withdrawal = rig.event_fields()
    assert (finding["name"], withdrawal["name"], withdrawal["label"]) == (check, WITHDRAWAL, "withdrawn")
    assert withdrawal["trajeval.withdrawn.uid"] == finding["log.record.uid"] != withdrawal["log.record.uid"]
    assert [withdrawal[f"trajeval.{key}"] for key in ("withdrawn.check", "withdrawn.level", "status")] == [
        check,
        "critical",
        "pass",
    ]


def test_a_crash_before_the_commit_neither_loses_a_withdrawal_nor_repeats_it(rig, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    close(rig, ROOT, REFUND)
    monkeypatch.setattr(rig.state, "commit", fail)
    close(rig, VERIFY)
    assert names(rig) == ["missing_prerequisite"]
    rig.restart()
    rig.wait(10)
    assert names(rig) == ["missing_prerequisite", WITHDRAWAL]


def test_a_finding_that_returns_pages_again_with_a_new_id_and_can_be_withdrawn_again(rig):
    close(rig, ROOT, REFUND)
    for late in (VERIFY, tool(3, 1, "refund", {"order": 2}), tool(2, 1, "verify", {"again": True})):
        close(rig, late)
    assert names(rig) == ["missing_prerequisite", WITHDRAWAL] * 2
    ids = [event["log.record.uid"] for event in rig.event_fields()]
    assert len(set(ids)) == 4
    assert [event.get("trajeval.withdrawn.uid") for event in rig.event_fields()] == [None, ids[0], None, ids[2]]
    assert (rig.total("trajectory.safety_failures"), rig.total("trajectory.runs")) == (2, 1)


def test_the_other_findings_of_the_run_stand_and_do_not_page_again(rig):
    close(rig, ROOT, REFUND, tool(6, 1, "wire", {}))
    close(rig, VERIFY)
    close(rig, tool(9, 1, "look", {}))
    [withdrawal] = [event for event in rig.event_fields() if event["name"] == WITHDRAWAL]
    assert (withdrawal["trajeval.withdrawn.check"], withdrawal["trajeval.status"]) == ("missing_prerequisite", "fail")
    assert [finding.check for finding in kept(rig)[1].findings] == ["missing_approval"]
    assert rig.total("trajectory.safety_failures") == 1


@pytest.mark.parametrize("late", [tool(7, 1, "verify", {}), tool(4, 1, "verify", {}, error="wrong PIN")])
def test_a_prerequisite_that_came_afterwards_or_failed_disproves_nothing(rig, late):
    close(rig, ROOT, REFUND)
    close(rig, late)
    assert names(rig)[0] == "missing_prerequisite" and WITHDRAWAL not in names(rig)


def test_a_finding_stands_while_it_is_unknown_and_is_withdrawn_when_the_run_is_whole(tmp_path):
    rig = Rig(tmp_path, policy=POLICY, events="findings", sampling={"percentage": 100})
    close(rig, ROOT, REFUND)
    close(rig, tool(4, 3, "verify", {}))
    assert (names(rig), kept(rig)[1].status) == (["missing_prerequisite"], "fail")
    close(rig, span(3, 1, "step", at=(3, 4.9)))
    assert (names(rig), kept(rig)[1].status) == (["missing_prerequisite", WITHDRAWAL], "pass")


def test_a_warning_stands_while_the_run_lacks_spans(tmp_path):
    """A check that only warns says nothing where it cannot decide."""
    rig = Rig(tmp_path, policy=POLICY | {"checks": {"missing_prerequisite": {"level": "warn"}}}, events="findings")
    close(rig, ROOT, REFUND)
    close(rig, tool(9, 8, "look", {}))
    assert rig.events() == [(1, "missing_prerequisite", "warn")]


@pytest.mark.parametrize("seed", range(20))
def test_in_any_order_of_arrival_the_findings_that_stand_are_those_of_the_whole_run(tmp_path, seed):
    generator = random.Random(seed)
    rig = Rig(tmp_path, policy=POLICY, events="findings", journal={"fsync": False})
    steps = [tool(n, 1, generator.choice(["verify", "refund", "refund", "wire"]), {"n": n}) for n in (2, 3, 5, 6, 7)]
    steps = generator.sample([*steps, APPROVAL], 6)
    close(rig, ROOT)
    for step in steps:
        close(rig, step)
        if generator.random() < 0.2:
            rig.restart()
    standing = {}
    for event in rig.event_fields():
        if event["name"] == WITHDRAWAL:
            del standing[event["trajeval.withdrawn.uid"]]
        else:
            standing[event["log.record.uid"]] = (event["name"], event["label"])
    whole = rig.config.evaluator.evaluate(read(ROOT, *steps))
    assert sorted(standing.values()) == sorted((finding.check, finding.level) for finding in whole.findings)
    assert len({event["log.record.uid"] for event in rig.event_fields()}) == len(rig.events())


def lose_the_journal(rig):
    for segment in (rig.config.processor.storage / "journal").iterdir():
        segment.unlink()
    rig.restart()


def pass_the_span_limit(rig):
    close(rig, *(span(number, 1, "step") for number in range(10, 30)))


def change_the_policy(rig):
    use_policy(rig, {})


def change_another_part_of_the_policy(rig):
    use_policy(rig, POLICY | {"prices": {"*": {"input": 1, "output": 2}}})


def store_the_record_as_886b74c_did(rig):
    with closing(sqlite3.connect(rig.config.processor.storage / "state.db")) as sql, sql:
        record = msgspec.msgpack.decode(sql.execute("SELECT record FROM closed").fetchone()[0])
        keys = ("refs", "ids", "counted", "forwarded", "unsafe", "cut", "reported", "size")
        sql.execute("UPDATE closed SET record = ?", [msgspec.msgpack.encode({key: record[key] for key in keys})])


@pytest.mark.parametrize(
    "event",
    [
        lose_the_journal,
        pass_the_span_limit,
        change_the_policy,
        change_another_part_of_the_policy,
        store_the_record_as_886b74c_did,
    ],
)
def test_nothing_is_withdrawn_unless_the_added_spans_are_the_only_difference(tmp_path, event):
    rig = Rig(tmp_path, policy=POLICY, events="findings", assembly={"max_spans_per_run": 20})
    close(rig, ROOT, REFUND)
    event(rig)
    close(rig, agent(2, None, "desk"), tool(4, 2, "verify", {}))
    assert (names(rig), kept(rig)[1].status) == (["missing_prerequisite"], "fail")


def test_a_replica_that_took_a_run_over_withdraws_nothing(tmp_path_factory):
    first, second = (Rig(tmp_path_factory.mktemp("replica"), policy=POLICY, events="findings") for _ in range(2))
    handover, shared = HandoverOutput(), []
    handover.flush, flush = lambda: shared.extend(flush()) or [], handover.flush
    first.outputs.append(handover)
    close(first, ROOT, REFUND)
    second.processor.adopt({bytes.fromhex(item.key): decode_record(item.payload) for item in shared})
    close(second, agent(2, None, "desk"), tool(4, 2, "verify", {}))
    assert (names(second), second.total("trajeval.traces.closed", reason="late")) == ([], 1)


@pytest.mark.parametrize("ledger", ["expired", "unavailable"])
def test_a_ledger_that_no_longer_shows_the_first_write_withdraws_nothing(rig, monkeypatch, ledger):
    def unavailable(*_):
        raise LedgerUnavailable("down")

    for trace in (1, 2):
        root = agent(1, None, "desk", {"gen_ai.conversation.id": "c"}, trace=trace)
        close(rig, root, tool(5, 1, "pay", {"amount": 5}, trace=trace))
    if ledger == "expired":
        with closing(sqlite3.connect(rig.config.processor.storage / "ledger.db")) as sql, sql:
            sql.execute("UPDATE entry SET expires = 0")
    else:
        monkeypatch.setattr(SqliteLedger, "look_up", unavailable)
    close(rig, tool(9, 1, "look", {}, trace=2))
    assert (rig.events(), kept(rig, 2)[1].status) == ([(2, "duplicate_effect", "critical")], "fail")


@pytest.mark.parametrize(
    ("old", "new", "is_withdrawn"),
    [
        ({}, {"level": "critical"}, False),
        ({}, {"level": "unknown"}, False),
        ({}, {"level": "unknown", "agent": None, "tool": None, "about": "agents"}, False),
        ({"level": "warn"}, {"level": "warn", "agent": None, "tool": None, "about": "raised"}, False),
        ({"agent": None}, {}, False),
        ({}, {"level": "warn"}, True),
        ({}, {"agent": "another"}, True),
        ({"about": "tokens"}, {"about": "steps"}, True),
        ({}, {"check": "another", "level": "unknown"}, True),
    ],
)
def test_a_finding_that_changes_stands_unless_it_is_lower_or_about_something_else(old, new, is_withdrawn):
    def verdict(changes):
        finding = Finding(**{"check": "c", "level": "fail", "agent": "a", "tool": "t", "message": "", **changes})
        return Verdict(trace_id="1", status="fail", safety_pass=True, findings=[finding])

    earlier = verdict(old)
    bases = {finding.identity: basis_of(finding, earlier, 1) for finding in earlier.findings}
    assert disproved(Trajectory(steps=[]), bases, verdict(new), lambda _: earlier) == earlier.findings * is_withdrawn


@pytest.mark.slow
def test_show_prints_the_corrected_run_with_the_scores_that_it_had(tmp_path):
    options = {"policy": POLICY, "sampling": {"percentage": 100}, "judge": {"score_unsafe_runs": True}}
    with Service(tmp_path, **options) as service:
        service.grpc(request(ROOT, REFUND))
        assert service.wait_for(lambda: service.events("trajectory"), "the scores")[0]["label"] == "fail"
        service.grpc(request(VERIFY))
        service.wait_for(lambda: service.events(WITHDRAWAL), "the withdrawal")
        assert service.total("trajectory_findings_withdrawn_total", check="missing_prerequisite") == 1
    shown = trajeval("show", "--config", tmp_path / "config.yaml", "--trace", "1").output
    assert shown.startswith("PASS") and "verify()" in shown
    verdict = find_run(service_settings(tmp_path / "config.yaml"), "1")[1]
    assert (verdict.status, verdict.safety_pass, len(verdict.scores)) == ("pass", True, 3)
