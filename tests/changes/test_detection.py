import pytest

from otel_trajeval.changes.sources import Scope
from otel_trajeval.changes.state import State, read_state, standing_changes, write_state
from otel_trajeval.changes.timeline import DAY, HOUR, Minute, Timeline
from otel_trajeval.history import History, HistorySettings
from otel_trajeval.model import InputError
from tests.changes import agents
from tests.changes.agents import drop, fail
from tests.changes.weeks import Watcher, chats, unchanged_week

pytestmark = pytest.mark.timeout(1200)  # a busy machine takes twenty times as long as an idle one


def timeline(*spells):
    """Each spell is a version, its first and last hours, and its runs per minute."""
    minutes = [
        Minute(at, at + 50, runs, version)
        for version, first, last, runs in spells
        for at in range(int(first * HOUR), int(last * HOUR), 60)
    ]
    return Timeline(Scope("bank", None), minutes)


def hours(part):
    return part.versions[0], round(max(part.since, 0) / HOUR), round(part.until / HOUR)


@pytest.mark.parametrize(
    ("spells", "running", "compared"),
    [
        ([("a", 0, 10, 5), ("b", 10, 60, 5)], ["b"], [("a", 0, 34), ("b", 10, 34)]),
        ([("a", 0, 15, 50), ("b", 10, 15, 1)], ["a", "b"], [("a", 10, 15), ("b", 10, 15)]),
        ([("a", 0, 10, 5), ("b", 10, 12, 5), ("a", 12, 15, 5)], ["a"], [("b", 0, 15), ("a", 12, 15)]),
        ([("a", 0, 10, 5), ("stray", 9.99, 10, 1), ("b", 10, 12, 5)], ["b"], [("a", 0, 12), ("b", 10, 12)]),
    ],
    ids=["release", "canary", "rollback", "stray version"],
)
def test_a_version_is_held_against_the_one_that_it_replaced_or_joined(spells, running, compared):
    line = timeline(*spells)
    assert [version for version in line.running if version != "stray"] == running
    assert [*map(hours, line.release(running[-1]))] == compared


def test_a_quiet_night_is_no_release():
    assert timeline(("a", 0, 10, 5), ("a", 20, 30, 5)).release("a") is None


@pytest.mark.parametrize(("per_minute", "since"), [(100, 47), (1, 40)])
def test_the_last_hours_hold_enough_runs(per_minute, since):
    assert hours(timeline(("a", 0, 48, per_minute)).recent("a")) == ("a", since, 48)


def test_a_damaged_state_is_skipped_and_a_newer_one_is_left_alone(tmp_path, caplog):
    objects = History(HistorySettings.in_folder(tmp_path)).objects
    assert standing_changes(objects) == []
    objects.put("changes/state.json", b'{"format": 1, "noti')
    assert read_state(objects) == State()
    assert "changes/state.json" in caplog.text
    write_state(objects, State(format=2))
    with pytest.raises(InputError, match="format 2"):
        read_state(objects)


def summary(notices):
    return [(notice.basis, notice.version, notice.change.kind, notice.tool) for notice in notices]


def dropped(day, version):
    return [drop("fraud_check")] * (version == "1.5")


@pytest.mark.slow
def test_a_release_is_noticed_once_and_stands_for_a_day():
    watcher = Watcher(chats(5000, 1, days=4, version=lambda day, rng: "1.5" if day > 1.5 else "1.4", changes=dropped))
    (notice,) = watcher.watch(3, until=2)
    assert notice.change.message.startswith("In 1.5, `issue_refund` follows `fraud_check` in 0% of runs; it was 100%")
    assert (notice.previous_version, watcher.look(2.4), watcher.look(3.1)) == ("1.4", [notice], [])
    assert watcher.watch(3, since=3.1) == [notice]


@pytest.mark.slow
def test_a_rollback_ends_the_change_and_is_one_itself():
    watcher = Watcher(
        chats(5000, 2, days=2, version=lambda day, _: "1.5" if 1.3 < day < 1.6 else "1.4", changes=dropped)
    )
    assert summary(watcher.watch(2, since=1)) == [
        ("version", "1.5", "order", "fraud_check"),
        ("version", "1.4", "new_tool", "fraud_check"),
    ]
    assert [notice.version for notice in watcher.look(2)] == ["1.4"]


@pytest.mark.slow
def test_a_canary_is_blamed_for_its_own_change_and_not_for_an_outage():
    def changes(day, version):
        return [*dropped(day, version), *[fail("get_balance", 0.5)] * (day > 1.3)]

    def version(day, rng):
        return "1.5" if day > 1.3 and rng.random() < 0.2 else "1.4"

    assert sorted(summary(Watcher(chats(6000, 3, days=2, version=version, changes=changes)).watch(2, since=1))) == [
        ("period", "1.4", "tool_failures", "get_balance"),
        ("version", "1.5", "order", "fraud_check"),
    ]


@pytest.mark.slow
def test_each_outage_is_one_change_and_its_end_is_none():
    def changes(day, version):
        return [fail("get_balance", 0.8, retries=1, ends_run=True)] * (1.3 < day < 1.7 or 3.4 < day < 3.6)

    watcher = Watcher(chats(8000, 4, days=4.5, changes=changes, drift=0.5))
    first, second = watcher.watch(2, since=1)
    assert summary([first, second]) == [("period", "1.4", "tool_failures", "get_balance")] * 2
    assert 1.3 < first.noticed / DAY < 1.5 < 1.7 < first.reverted / DAY < 2.3
    assert second.reverted / DAY > 3.6


@pytest.mark.slow
def test_an_outage_does_not_hide_a_later_cause_of_the_same_effect():
    def changes(day, version):
        outage = fail("get_balance", 0.8, ends_run=True)
        return [outage] * (day > 1.2) + [agents.end(0.6, failed=True)] * (day > 1.7)

    watcher = Watcher(chats(4000, 6, days=2, changes=changes))
    assert [notice.change.kind for notice in watcher.watch(3, since=1.2)] == ["tool_failures", "ending"]


@pytest.mark.slow
def test_a_nightly_job_is_news_only_on_its_first_nights():
    def changes(day, version):
        return [agents.append("export", 0.9)] * (0.4 < day % 1 < 0.5)

    watcher = Watcher(chats(8000, 5, days=5, changes=changes))
    assert watcher.watch(2, since=2) == []


@pytest.mark.slow
@pytest.mark.parametrize(("refunds", "noticed"), [(70, []), (2000, [True])])
def test_another_mix_of_tasks_is_news_only_when_it_is_drastic(refunds, noticed):
    def turns(count, seed, start, days, weight):
        runs = agents.runs_of(agents.BANK, count, seed, weights=[40, 15, weight, 12, 15])
        return [((start + at / count * days) * DAY, run) for at, run in enumerate(runs)]

    watcher = Watcher(turns(4000, 0, 0, 8, 18) + turns(500, 1, 8, 1, refunds))
    assert [notice.change.mix for notice in watcher.look(9)] == noticed


@pytest.mark.slow
def test_unchanged_weeks_seldom_raise_a_change():
    """benchmarks/changes.py plays larger weeks, and looks more often."""
    assert sum(bool(Watcher(unchanged_week(3000, seed)).watch(8)) for seed in range(20)) <= 1
