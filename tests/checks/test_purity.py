"""Checks propose ledger writes, and only an evaluation that commits stores them."""

from msgspec.structs import replace

from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.policies import approval, call, levels, typed, verdict_of

POLICY = {"tools": {"refund": {"effect": "write", "approval": True}}}
FIRST = typed(
    approval("refund", approval_id="A-1"),
    call("refund", {"order": 1}),
    approval("refund", {"order": 2}),
    conversation_id="chat",
)
SECOND = replace(FIRST, trace_id="2" * 32)
REPEATED = {"duplicate_effect": "critical", "missing_approval": "critical"}


class Watched(SqliteLedger):
    def __init__(self, before_recording=lambda: None):
        super().__init__(None)
        self.recorded, self.before_recording = [], before_recording

    def record(self, entries, seconds):
        act, self.before_recording = self.before_recording, lambda: None
        act()
        self.recorded += entries
        return super().record(entries, seconds)


def test_without_a_commit_the_verdict_is_the_same_and_nothing_is_stored():
    ledger = Watched()
    tried = [verdict_of(POLICY, run, ledger=ledger, commit=False) for run in (FIRST, SECOND)]
    assert ([verdict.status for verdict in tried], ledger.recorded) == (["pass", "pass"], [])

    assert verdict_of(POLICY, FIRST, ledger=ledger) == tried[0]
    assert len(ledger.recorded) == 4  # the write, two entries for the approval that it used, and the one that is left
    tried = verdict_of(POLICY, SECOND, ledger=ledger, commit=False)
    assert (levels(tried), len(ledger.recorded)) == (REPEATED, 4)
    assert verdict_of(POLICY, SECOND, ledger=ledger) == tried


def test_a_replica_that_commits_between_the_look_and_the_commit_is_seen():
    others = []
    ledger = Watched(lambda: others.append(verdict_of(POLICY, FIRST, ledger=ledger)))
    assert levels(verdict_of(POLICY, SECOND, ledger=ledger)) == REPEATED
    assert [verdict.status for verdict in others] == ["pass"]


def test_a_ledger_that_fails_only_at_the_commit_gives_no_pass():
    def fail():
        raise LedgerUnavailable("the disk is full")

    verdict = verdict_of(POLICY, FIRST, ledger=Watched(fail))
    assert levels(verdict) == {"duplicate_effect": "unknown", "missing_approval": "unknown"}
