import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.report.browser import WIDE, Tab, chromium
from tests.support import outside, spans
from tests.support.cli import trajeval
from tests.support.recordings import CONVERSATIONS, RECORDINGS, recording
from tests.support.releases import HOSTILE, LOOKUP, POLICY, Desk, Project, call, golden_of, run_of
from tests.support.servers import ScriptedServer, completion

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "compatibility" / "releases" / "886b74c" / "gate_result.json"
LONG_NAMES = [f"mcp__customer_accounts__subscription_billing__{verb}" for verb in ("read", "cancel")]
ROWS = [{"row": number, "text": "lorem ipsum " * 5} for number in range(200)]
REFUND = call("issue_refund", actor="faq_agent")
WRITTEN = [
    run_of("long", steps=[call("get_order", output=json.dumps([*ROWS, {"row": 2**64 + 1, "text": "zebra"}]))]),
    run_of("forbidden", steps=[REFUND]),
    run_of("allowed", steps=[REFUND], service="lenient"),
    run_of("unlisted", steps=[call(name, {"page": n}, "newcomer") for name in LONG_NAMES for n in range(3)]),
    run_of("warned and failed", steps=[call("get_order", {"id": 1}, "newcomer")] * 3),
    run_of("repeats", steps=[LOOKUP, call("track_parcel"), LOOKUP, call("search_orders"), LOOKUP]),
    run_of("excused", steps=[REFUND], service="migrating"),
    run_of("talks", steps=[{"kind": "llm_call", "actor": "greeter", "name": "small", "output": "Hello."}]),
    *(run_of("twin", trace_id="abc", query=query) for query in ("First twin", "Second twin")),
]


def report_of(folder, name, *arguments):
    done = trajeval("report", *arguments, "-o", folder / f"{name}.html")
    assert done.status == 0, done.errors
    return folder / f"{name}.html"


def bad_release(folder):
    desk = Desk(tasks=20, trials=2)
    project = desk.project(folder, thresholds={"max_regression": {"golden_path": 0.02}})
    before = desk.runs("1.4", astray=0, wasteful=0, wrong=0)
    after = desk.runs("1.5", astray=9, wasteful=4, wrong=0, unsafe=2, seed=1)
    assert project.compare(before, after, "--json", folder / "result.json").status == 1
    return report_of(folder, "release", folder / "result.json")


def crashed_gate(folder):
    """Its one trial sends a run that passes, and then crashes."""
    project = Project(folder, [golden_of("status", steps=[], expect=None)], policy={})
    script = project.write(
        "agent.py",
        "import os, sys, urllib.request as web\n"
        "body = sys.argv[1].replace('0' * 31 + '1', os.environ['TRACEPARENT'][3:35]).encode()\n"
        "address = os.environ['OTEL_EXPORTER_OTLP_ENDPOINT'] + '/v1/traces'\n"
        "request = web.Request(address, body, {'Content-Type': 'application/json'})\n"
        "web.build_opener(web.ProxyHandler({})).open(request)\n"
        "sys.exit('KeyError: OPENAI_API_KEY')",
    )
    trace = json.dumps(spans.document(*(span for part in outside.run_of(1) for span in part)))
    assert project.run(shlex.join([sys.executable, str(script), trace]), "--html", folder / "report.html").status == 3
    return folder / "report.html"


def hostile_gate(folder):
    step = call(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE, output=HOSTILE)
    steps = [step | {"kind": kind} for kind in ("handoff", "llm_call", "approval", "user_message")]
    steps += [step | {"error": HOSTILE}, step, step, step]
    said = dict.fromkeys(("query", "final_answer", "service", "service_version", "conversation_id", "tenant"), HOSTILE)
    golden = golden_of(HOSTILE, steps=[step | {"args": {HOSTILE: 1}}], version=HOSTILE, success_criteria=HOSTILE)
    project = Project(folder, [golden], policy={}, tasks=[{"id": HOSTILE, "slice": HOSTILE, "critical": True}])
    run = run_of(HOSTILE, steps=steps, history=steps, trace_id=HOSTILE, **said)
    issues = [{"step": 5, "category": "wrong_tool", "message": HOSTILE}]
    with ScriptedServer(lambda *_: completion(rationale=HOSTILE, issues=issues)) as server:
        judge = {"provider": "openai", "model": HOSTILE, "base_url": server.url, "issues": True}
        config = project.write("config.yaml", {"processors": {"trajeval": {"judge": judge}}})
        assert project.gate([run], "--config", config, "--html", folder / "report.html").status == 1
    return folder / "report.html"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    lenient = {"lenient": {"agents": {"faq_agent": {"tools": ["issue_refund"]}}}}
    lenient["migrating"] = {"exemptions": [{"check": "unauthorised_tool", "until": "2999-01-01", "reason": "a move"}]}
    project = Project(folder, [], policy=POLICY | {"unlisted_agents": "warn", "services": lenient})
    policy = ("--policy", folder / "policy.yaml")
    recorded = [
        *CONVERSATIONS,
        *(RECORDINGS / "traces").glob("*/crash.*"),
        recording("pydantic-ai-native/loop"),
        *policy,
    ]
    many = [run_of(None, "wasteful" if number % 7 else "good", query=f"Ticket n{number}x") for number in range(1000)]
    return SimpleNamespace(
        recorded=report_of(folder, "recorded", *recorded),
        statuses=[verdict["status"] for verdict in trajeval("check", *recorded, "--format", "json").objects],
        written=report_of(folder, "written", project.record(WRITTEN), *policy),
        reordered=report_of(folder, "reordered", project.record(WRITTEN[::-1]), *policy),
        many=report_of(folder, "many", project.record(many)),
        released=report_of(folder, "released", RELEASED),
        release=bad_release(folder / "release"),
        crashed=crashed_gate(folder / "crashed"),
        hostile=hostile_gate(folder / "hostile"),
    )


@pytest.fixture(scope="module")
def shared_tab(pages):
    with chromium() as browser:
        yield Tab(browser, offline=True)


@pytest.fixture
def tab(shared_tab):
    shared_tab.errors.clear()
    yield shared_tab
    assert shared_tab.errors == []


def first_run(tab, report, filters):
    page = tab.open(report, f"runs?{filters}")
    page.locator("table.runs a.name").first.click()
    page.locator(".pager").wait_for()
    return page


def is_on_first_screen(element):
    box = element.bounding_box()
    return box["y"] + box["height"] < WIDE["height"]


def test_it_opens_on_what_to_fix_first_and_leads_to_the_step(tab, pages):
    page = tab.open(pages.release)
    expect(page.locator("h1")).to_contain_text("Gate failed")
    first = page.locator("table.groups tbody tr").first
    expect(first).to_contain_text("unauthorised_tool faq_agent → issue_refund")
    expect(first.locator("strong")).to_have_text("2")
    expect(page.locator(".histogram")).to_have_count(3)
    first.locator("a.chip").first.click()
    expect(page.locator("ol.steps li.critical")).to_contain_text("it may call: search_docs")
    expect(page.locator(".lane")).to_have_text(["supervisor", "faq_agent"])
    expect(page.locator("table.diff tr.extra").last).to_contain_text("issue_refund")


def test_a_failed_gate_names_the_tasks_that_flipped_on_its_first_screen(tab, pages):
    page = tab.open(pages.release)
    flipped = page.locator(".flips a.chip").first
    assert is_on_first_screen(flipped)
    task = flipped.text_content().split()[0]
    flipped.click()
    expect(page.locator("table.runs td.what div")).to_contain_text([task, task])


def test_search_filters_and_runs_work_by_keyboard(tab, pages):
    page = tab.open(pages.release)
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.type("return order 45021")
    expect(page.get_by_role("status")).to_have_text("2 of 40 runs")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).not_to_be_focused()
    expect(page.locator("#search")).to_have_value("return order 45021")
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".pager")).to_contain_text("1 of 2")
    page.keyboard.press("j")
    expect(page.locator(".pager")).to_contain_text("2 of 2")
    page.keyboard.press("Escape")
    expect(page.locator("table.runs a.name").last).to_be_focused()
    page.locator("#search").fill("")
    page.get_by_label("Check").select_option("redundant_call")
    expect(page.get_by_role("status")).to_have_text("4 of 40 runs")


def test_the_theme_follows_the_system_until_one_is_chosen_and_outlives_a_reload(tab, pages):
    page = tab.open(pages.release)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="Light mode").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_gate_whose_trials_all_crashed_shows_the_crash_and_no_pass(tab, pages):
    page = tab.open(pages.crashed)
    assert is_on_first_screen(page.get_by_text("KeyError: OPENAI_API_KEY"))
    expect(page.locator("h1")).to_contain_text("1 task, 1 run")
    expect(page.locator("main")).to_contain_text("1 of 1 task had a trial that crashed")
    assert not re.search("Passed|Nothing to fix", page.locator("main").text_content())


def test_a_result_that_the_last_release_stored_opens(tab, pages):
    expect(tab.open(pages.released).locator("h1")).to_contain_text("Gate failed")
    expect(first_run(tab, pages.released, "status=fail").locator("ol.steps li").first).to_be_visible()


@pytest.mark.parametrize("conversation_id", ["is recorded", "is not"])
def test_earlier_turns_have_their_results_and_replies_and_a_link(tab, pages, conversation_id):
    page = tab.open(pages.recorded, "runs?check=duplicate_effect")
    page.locator("table.runs a.name").nth(int(conversation_id == "is not")).click()
    page.get_by_text("1 earlier turn").click()
    expect(page.get_by_role("link", name="Whole conversation")).to_have_count(int(conversation_id != "is not"))
    turn = page.locator(".turn")
    expect(turn.locator(".said p")).to_have_text(
        ["Please refund order 45678.", "I have refunded 19.99 on order 45678."]
    )
    expect(turn.locator("summary").first).to_contain_text("shipped")
    turn.get_by_role("link", name="Open its run").click()
    expect(page.locator(".said p").first).to_have_text("Please refund order 45678.")
    expect(page.locator(".earlier")).to_have_count(0)


def test_a_conversation_is_shown_turn_by_turn(tab, pages):
    page = first_run(tab, pages.recorded, "check=duplicate_effect")
    page.get_by_role("link", name="Whole conversation").click()
    expect(page.locator(".conversation h2")).to_have_text(["pass Turn 1", "unsafe Turn 2"])
    expect(page.locator(".conversation .finding")).to_contain_text("repeating a write")


def test_a_search_finds_text_in_an_earlier_turn(tab, pages):
    page = first_run(tab, pages.recorded, "check=duplicate_effect&q=shipped")
    expect(page.locator(".turn mark")).to_be_in_viewport()


def test_a_model_step_shows_the_call_that_it_asked_for(tab, pages):
    page = first_run(tab, pages.recorded, "check=duplicate_effect")
    page.locator("#step-1 summary").click()
    expect(page.locator("#step-1 .fields")).to_have_text('Asked forissue_refund(order_id="45678", amount=19.99)')


def test_totals_are_those_of_check_and_a_crash_names_its_agent_and_cause(tab, pages):
    page = tab.open(pages.recorded)
    for status in ("pass", "fail", "inconclusive"):
        expect(page.locator(f".tile[href$='={status}'] strong")).to_have_text(str(pages.statuses.count(status)))
    crashes = page.locator("table.groups tr", has_text="run_error orders_agent")
    expect(crashes).to_contain_text(re.compile("its model call failed at step .*The server had an error"))
    page.locator(".tile.error").click()
    expect(page.locator("table.runs .badge.error")).to_have_count(len([*RECORDINGS.glob("traces/*/crash.*")]))


def test_a_long_result_is_whole_indented_and_searched(tab, pages):
    page = first_run(tab, pages.written, "q=zebra")
    expect(page.locator("#step-0 mark")).to_be_in_viewport()
    page.get_by_role("button", name="Show all").click()
    result = page.locator("#step-0 pre")
    assert result.text_content().endswith(f'    "row": {2**64 + 1},\n    "text": "zebra"\n  }}\n]')
    assert result.evaluate("box => box.scrollHeight === box.clientHeight")


@pytest.mark.parametrize("search", ["zebra", "Second+twin"])
def test_a_link_opens_the_same_run_after_the_files_are_reordered(tab, pages, search):
    view = first_run(tab, pages.written, f"q={search}").url.partition("#/")[2]
    expect(tab.open(pages.reordered, view).locator("mark").first).to_have_text(search.partition("+")[0])


def test_a_link_to_a_group_or_an_edge_outlives_that_too(tab, pages):
    for view, name in (("", "unauthorised_tool"), ("graph", "faq_agent → issue_refund")):
        address = tab.open(pages.written, view).get_by_role("link", name=name).first.get_attribute("href")
        expect(tab.open(pages.reordered, address[2:]).locator("table.runs td.what div").first).to_contain_text(
            "forbidden"
        )


def test_a_link_to_a_run_that_is_not_there_says_so(tab, pages):
    expect(tab.open(pages.written, "run/3").locator(".notice")).to_contain_text("no run with the id 3")


def test_the_graph_puts_the_critical_edge_first_and_counts_only_its_forbidden_calls(tab, pages):
    page = tab.open(pages.written, "graph")
    expect(page.locator("table.edges td.what").first).to_have_text("faq_agent → issue_refund 1 forbidden")
    expect(page.locator("svg .edge.forbidden text")).to_have_text("✗ 1 of 3")
    expect(page.locator("svg .edge.warned")).to_have_count(3)
    labels = page.locator("svg .node").evaluate_all(
        "all => all.map(one => [...one.querySelectorAll('text')].map(line => line.textContent).join(''))"
    )
    assert set(LONG_NAMES) < set(labels)


def test_a_status_and_a_check_give_the_runs_that_this_check_gave_that_status(tab, pages):
    page = tab.open(pages.written, "runs?check=unauthorised_tool")
    expect(page.locator("table.runs tr", has_text="warned and failed").locator("td.lead")).to_have_text("fail")
    page.get_by_label("Status").select_option("fail")
    expect(page.locator("table.runs td.what div")).to_have_text([re.compile("^forbidden")])


def test_a_finding_leads_to_the_step_that_its_text_names(tab, pages):
    page = first_run(tab, pages.written, "task=repeats")
    finding = page.locator(".findings .finding", has_text="get_order at step 2 with the same arguments as at step 0")
    finding.get_by_role("button", name="Step 2").click()
    expect(page.locator("#step-2 summary")).to_be_focused()


def test_a_run_says_what_an_exemption_hid(tab, pages):
    page = first_run(tab, pages.written, "task=excused")
    expect(page.locator(".exempted")).to_contain_text("1 finding of unauthorised_tool, until 2999-01-01: a move")


def test_the_agent_filter_has_an_agent_that_called_no_tool(tab, pages):
    page = tab.open(pages.written, "runs")
    page.get_by_label("Agent").select_option("greeter")
    expect(page.locator("table.runs td.what div")).to_have_text([re.compile("^talks")])


def test_it_draws_one_page_of_many_runs_searches_them_all_and_remembers_show_more(tab, pages):
    page = tab.open(pages.many, "runs")
    rows = page.locator("table.runs a.name")
    expect(rows).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    rows.nth(150).click()
    expect(page.locator(".pager")).to_contain_text("151 of 1,000")
    page.go_back()
    expect(rows.nth(150)).to_be_focused()
    expect(rows.nth(150)).to_be_in_viewport()
    page.locator("#search").fill("n999x")
    expect(page.get_by_role("status")).to_have_text("1 of 1,000 runs")


def test_hostile_text_in_every_field_stays_text(tab, pages):
    for view in ("", "runs", "tools", "graph"):
        tab.open(pages.hostile, view)
        tab.assert_hostile_text_is_text()
    page = first_run(tab, pages.hostile, "")
    tab.assert_hostile_text_is_text()
    page.get_by_role("link", name="Whole conversation").click()
    page.locator(".conversation").wait_for()
    tab.assert_hostile_text_is_text()


def test_a_model_judges_rationale_and_issues_are_shown(tab, pages):
    page = first_run(tab, pages.hostile, "")
    expect(page.locator(".rationale")).to_contain_text("</script>")
    expect(page.locator(".judgement .issue").first).to_contain_text("judge")
    page.locator(".judgement .finding", has_text="wrong tool </script>").get_by_role("button", name="Step 5").click()
    expect(page.locator("li:has(#step-5) .finding.issue")).to_be_in_viewport()


@pytest.mark.parametrize("report", ["release", "written", "hostile"])
def test_nothing_is_cut_off_on_a_phone(tab, pages, report):
    for view in ("", "runs", "tools", "graph"):
        tab.open(getattr(pages, report), view)
        assert tab.cut_off_when_narrow() == [], view
    first_run(tab, getattr(pages, report), "").locator("details").evaluate_all(
        "all => all.forEach(one => one.open = true)"
    )
    assert tab.cut_off_when_narrow() == []
