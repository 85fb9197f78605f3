import json
import time

import msgspec
import pytest

from otel_trajeval.evaluation.records import records_of
from otel_trajeval.history import RowBuilder
from otel_trajeval.history.rows import judgement
from otel_trajeval.model import Finding
from otel_trajeval.recorded.runs import check_all, load_runs
from otel_trajeval.report.embedded import Embedded
from tests.console.client import Console
from tests.support import spans
from tests.support.history import remember, run_calling
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, RECORDINGS
from tests.support.service import Rig

pytestmark = pytest.mark.slow

ALWAYS = {"since": "0"}
POLICY = DESK_POLICY | {"tools": {"issue_refund": {"effect": "write"}}}
LOOP = ["look_up"] * 5


def key_of(one, *names):
    return json.dumps([one[name] for name in names])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Real runs, as a console and as a report hold them."""
    console = Console(tmp_path_factory.mktemp("recorded"), POLICY)
    files = [*(RECORDINGS / "traces").glob("*openinference/*.otlp.jsonl.gz"), *CONVERSATIONS]
    runs = list(load_runs(files))
    remember(console.history, runs, console.evaluator)
    records = records_of(check_all(runs, console.evaluator), console.evaluator)
    return console, json.loads(msgspec.json.encode(Embedded(records, None).index()))


def test_it_counts_what_a_report_of_the_same_runs_counts(recorded):
    console, report = recorded
    overview = console.ask("overview", **ALWAYS)
    assert overview["totals"] == report["totals"]
    assert min(overview["totals"][name] for name in ("passed", "failed", "unsafe", "crashed")) > 0
    names = ("check", "level", "agent", "tool", "runs")
    assert [key_of(one, *names) for one in overview["groups"]] == [key_of(one, *names) for one in report["groups"]]
    assert sum(overview["trend"]["runs"]) == report["totals"]["runs"]
    assert console.ask("edges", **ALWAYS)["edges"] == report["edges"]
    tools = console.ask("tools", **ALWAYS)["tools"]
    names = ("name", "calls", "errors", "runs")
    assert [key_of(one, *names) for one in tools] == [key_of(one, *names) for one in report["tools"]]


def test_each_filter_finds_the_runs_that_a_report_finds(recorded):
    console, report = recorded
    members = report["members"]
    cases = [
        *zip(
            ({"group": key_of(one, "check", "level", "agent", "tool")} for one in report["groups"]),
            members["groups"],
            strict=True,
        ),
        *zip(
            ({"edge": key_of(one, "kind", "caller", "callee")} for one in report["edges"]),
            members["edges"],
            strict=True,
        ),
        *(({"agent": name}, places) for name, places in members["agents"]),
        *(({"failing": name}, places) for name, places in members["failing"]),
    ]
    for filters, places in cases:
        assert console.ids(**filters, **ALWAYS) == {report["runs"][place]["id"] for place in places}, filters


def test_a_turn_that_was_not_kept_is_linked_and_gets_its_messages_from_a_later_one(recorded):
    console, _ = recorded
    runs = [console.ask("run", id=one) for one in console.ids(check="duplicate_effect", **ALWAYS)]
    run = next(one for one in runs if one["conversation"] and len(one["turns"]) == 1)
    first, second = console.ask("conversation", id=run["conversation"], service=run["service"])["turns"]
    assert (run["turns"][0]["run"], second["id"]) == (first["id"], run["id"])
    assert (first["query"], "later turn" in first["withheld"]) == ("Please refund order 45678.", True)


def test_rates_are_of_every_run_in_the_scope_each_counted_once(tmp_path):
    console, now = Console(tmp_path), time.time()
    runs = [
        run_calling(
            n,
            *(LOOP if n % 10 == 0 else ["look_up"]),
            at=now - 9000 + 60 * n,
            tenant=f"t{n % 4}",
            service_version=f"v{n // 60}",
        )
        for n in range(100)
    ]
    remember(console.history, [*runs, run_calling(500, "look_up", service="shop", service_version="v9")])
    remember(console.history, runs[:20])
    overview = console.ask("overview", service="bank")
    assert (overview["totals"]["runs"], overview["totals"]["failed"]) == (100, 10)
    group = overview["groups"][0]
    assert (group["runs"], group["tenants"], group["versions"]) == (10, 2, ["v0", "v1"])
    assert [group["first"], group["last"]] == pytest.approx([now - 9000, now - 3600], abs=0.01)
    assert "look_up 5 times" in group["message"]
    assert [(one["version"], round(one["time"] - now)) for one in overview["trend"]["releases"]] == [("v1", -5400)]
    assert console.ask("overview", tenant="t0", version="v1")["totals"]["runs"] == 10
    assert console.ask("overview", service="bank", since=f"{(now - 3630) * 1000:.0f}")["totals"]["runs"] == 10
    # A version that was running before the period was not released in it.
    assert console.ask("overview", period="80m")["trend"]["releases"] == []
    reach = console.ask("runs", status="fail")["reach"]
    assert (reach["tenants"]["top"], reach["versions"]["top"]) == ([["t0", 5], ["t2", 5]], [["v0", 6], ["v1", 4]])
    assert console.ask("scopes", service="shop") == {"service": ["bank", "shop"], "version": ["v9"], "tenant": []}


def test_the_judges_word_and_a_late_finding_count(tmp_path):
    console, runs = Console(tmp_path), [run_calling(n, "look_up") for n in (1, 2, 3)]
    remember(console.history, runs, sampled=lambda run: run is runs[2])
    unsafe, _, scored = map(console.evaluator.evaluate, runs)
    unsafe.safety_pass, scored.efficiency, scored.correctness, scored.economy = False, 2, 3, 4
    late = RowBuilder(console.evaluator).update(runs[1], Finding(check="denied_call", level="critical", message=""))
    console.history.write("updates", [judgement(unsafe), judgement(scored), late])
    overview = console.ask("overview")
    assert [(one["check"], one["runs"]) for one in overview["groups"]] == [("denied_call", 1), ("judge", 1)]
    assert overview["scores"]["correctness"] == [0, 0, 1, 0, 0]
    assert (console.ids(check="judge"), console.ids(score="economy 4")) == ({runs[0].trace_id}, {runs[2].trace_id})
    assert console.ask("run", id="1")["findings"][0]["check"] == "judge"


def test_a_status_and_a_check_give_the_runs_that_this_check_gave_that_status(tmp_path):
    console = Console(tmp_path)
    remember(console.history, [run_calling(1, *LOOP)])
    assert len(console.ids(check="redundant_call")) == len(console.ids(check="repeated_tool_call", status="fail")) == 1
    assert not console.ids(check="redundant_call", status="fail")


def test_latency_is_the_median_and_the_95th_percentile(tmp_path):
    console, runs = Console(tmp_path), [run_calling(n, "look_up") for n in range(1, 101)]
    for number, run in enumerate(runs, 1):
        run.steps[0].end = run.steps[0].start + number / 10
    remember(console.history, runs)
    (tool,) = console.ask("tools")["tools"]
    assert [tool["median_ms"], tool["p95_ms"]] == pytest.approx([5000, 9500], rel=0.011)


def test_search_reads_kept_content_and_every_runs_names_and_says_so(tmp_path):
    console = Console(tmp_path)
    said = 'He said "Zürich" \\ 100%'
    runs = [run_calling(1, *LOOP, query=said), run_calling(0xABCD2, "getOrder", query=said, tenant="Globex")]
    remember(console.history, runs)
    assert console.ids(q='"zÜrich" \\ 100%') == {runs[0].trace_id}
    assert console.ids(q="globex getOrder") == console.ids(q="ABCD2") == {runs[1].trace_id}
    assert console.ids(q="') OR true --") == set()
    assert "content in the runs that have it kept" in console.ask("runs", q="x")["note"]


def test_search_does_not_match_the_keys_that_a_run_is_stored_under(tmp_path):
    console = Console(tmp_path)
    runs = [run_calling(1, *LOOP), run_calling(2, *LOOP, query='An "error": the actor has no output')]
    remember(console.history, runs)
    for word in ("error", "Actor", "outpu", '"error":'):
        assert console.ids(q=word) == {runs[1].trace_id}, word


def test_a_search_that_left_older_content_out_says_so_and_can_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("otel_trajeval.console.listing._SEARCHED", 1)
    console = Console(tmp_path)
    for number in (1, 2):
        remember(console.history, [run_calling(number, *LOOP, query="zebra")])
    found = console.ask("runs", q="zebra")
    assert (found["matching"], found["canSearchDeeper"], " since " in found["note"]) == (1, True, True)
    assert console.ask("runs", q="zebra", deep="1")["matching"] == 2


def test_it_compares_a_release_with_the_version_before_it_for_all_or_for_one_tenant(tmp_path):
    console, now = Console(tmp_path), time.time()

    def run(n):
        tools = ["find", "refund"] if n >= 200 and n % 2 else ["find", "verify", "refund"]
        return run_calling(n, *tools, at=now - 7200 + 15 * n, service_version=f"v{n // 200}", tenant=f"t{n % 2}")

    remember(console.history, map(run, range(400)))
    found = console.ask("comparison", period="1h")["comparison"]
    change = found["changes"][0]
    assert (found["before"]["label"], found["after"]["label"], "verify" in change["tools"]) == ("v0", "v1", True)
    assert [change[side][0]["steps"] for side in ("paths_before", "paths_after")] == [
        ["find", "verify", "refund"],
        ["find", "refund"],
    ]
    assert console.ask("comparison", tenant="t0")["comparison"]["changes"] == []
    assert console.ask("comparison", tenant="t1")["comparison"]["changes"]
    halves = console.ask("comparison", version="v0")["comparison"]
    assert (halves["before"]["runs"], halves["after"]["runs"], halves["changes"]) == (100, 100, [])


def test_runs_that_name_nothing_have_every_view(tmp_path):
    console, run = Console(tmp_path), run_calling(1, None, service=None)
    run.steps[0].actor = None
    remember(console.history, [run])
    for view in ("overview", "runs", "tools", "edges", "comparison", "scopes", "choices", "noticed", "marks"):
        assert console.ask(view)
    assert console.ids(agent="(unnamed)", tool="(unnamed)") == {run.trace_id}


def test_what_cannot_be_shown_says_why_and_what_to_do(tmp_path):
    console = Console(tmp_path, {"services": {"private": {"content": "off"}}}, recent={"max_age": "1h"})
    for view in ("overview", "runs", "tools", "edges", "comparison"):
        assert "Send traces to the service" in console.ask(view, 404)["message"]
    runs = [run_calling(1, "look_up"), run_calling(2, "look_up", service="private", query="PRIVATE")]
    remember(console.history, runs, console.evaluator, sampled=lambda run: run is runs[1])
    expired = run_calling(3, *LOOP, at=time.time() - 7200)
    verdict = console.evaluator.evaluate(expired)
    console.history.write(
        "runs", [RowBuilder(console.evaluator).row(expired, verdict, kept=True, now=time.time() - 7000)]
    )

    assert "Choose a longer period" in console.ask("overview", 404, tenant="nobody")["message"]
    assert "history.max_age is 30 days" in console.ask("run", 404, id="4")["message"]
    assert "hexadecimal" in console.ask("run", 404, id="../x")["message"]
    assert "expired" in console.ask("conversation", 404, id="x")["message"]
    for number, reason in (("1", "neither flagged nor sampled"), ("2", "content: "), ("3", "recent.max_age")):
        run = console.ask("run", id=number)
        assert (reason in run["withheld"], run["steps"][0]["line"], run["query"]) == (True, "look_up(…)", None)
        assert "regression" not in run
    bad = [
        {"period": "week"},
        {"since": "nan"},
        {"since": "9", "until": "8"},
        {"status": "x"},
        {"group": "["},
        {"score": "key 1"},
    ]
    for query in bad:
        assert console.ask("runs", 400, **query)["title"] == "This link cannot be used"


def test_a_damaged_or_unreachable_history_is_not_taken_for_a_quiet_one(tmp_path):
    console = Console(tmp_path)
    for number in (1, 2):
        remember(console.history, [run_calling(number, "look_up")])
    next((tmp_path / "history").rglob("*.parquet")).write_bytes(b"cut")
    assert "1 file of the history could not be read" in console.ask("overview")["caveat"]
    (tmp_path / "history").rename(tmp_path / "moved")
    (tmp_path / "history").write_text("not a folder")
    for view in ("overview", "run", "marks", "noticed"):
        assert "Check history.location" in console.ask(view, 503, id="1")["message"]


def test_the_service_keeps_an_example_of_a_crash_so_that_its_group_names_the_cause(tmp_path):
    rig = Rig(tmp_path, policy={}, history={"location": "history"})
    for trace, agent in enumerate(("helper", "planner"), 1):
        root = spans.agent(1, None, agent, error="failed", trace=trace)
        rig.send(spans.request(root, spans.model(2, 1, error="Quota exceeded", trace=trace)))
    rig.wait(60)
    rig.write_history()
    groups = [one for one in Console(tmp_path).ask("overview", **ALWAYS)["groups"] if one["check"] == "run_error"]
    assert {one["agent"] for one in groups if "Quota exceeded" in one["message"]} == {"helper", "planner"}
