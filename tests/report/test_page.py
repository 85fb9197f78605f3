import json

import pytest
from playwright.sync_api import expect

from tests.report.browser import showing
from tests.support.cli import trajeval
from tests.support.releases import HOSTILE, Desk, Project, call, golden_of, run_of
from tests.support.servers import ScriptedServer, completion

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    desk = Desk(tasks=20, trials=2)
    project = desk.project(tmp_path_factory.mktemp("report"), thresholds={"max_regression": {"golden_path": 0.02}})
    before = desk.runs("1.4", astray=0, wasteful=0, wrong=0)
    after = desk.runs("1.5", astray=9, wasteful=4, wrong=0, unsafe=2, seed=1)
    assert project.compare(before, after, "--json", project.folder / "result.json").status == 1
    assert trajeval("report", project.folder / "result.json", "-o", project.folder / "report.html").status == 0
    return project.folder / "report.html"


def test_it_opens_on_what_to_fix_first_and_leads_to_the_step(release):
    with showing(release) as page:
        expect(page.locator("h1")).to_contain_text("Gate failed")
        first = page.locator("table.groups tbody tr").first
        expect(first).to_contain_text("unauthorised_tool faq_agent → issue_refund")
        expect(first.locator("strong")).to_have_text("2")
        expect(page.locator(".histogram")).to_have_count(3)
        first.locator("a.chip").first.click()
        expect(page.locator("ol.steps li.critical")).to_contain_text("it may call: search_docs")
        expect(page.locator(".lane")).to_have_text(["supervisor", "faq_agent"])
        expect(page.locator("table.diff tr.extra").last).to_contain_text("issue_refund")
        page.get_by_role("link", name="Call graph").click()
        expect(page.locator("svg .edge.forbidden title")).to_have_text("faq_agent → issue_refund: 2 calls")


def test_search_filters_and_runs_work_by_keyboard(release):
    with showing(release) as page:
        page.keyboard.press("/")
        expect(page.locator("#search")).to_be_focused()
        page.keyboard.type("return order 45021")
        expect(page.get_by_role("status")).to_have_text("2 of 40 runs")
        for key in ("Enter", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".pager")).to_contain_text("1 of 2")
        page.keyboard.press("j")
        expect(page.locator(".pager")).to_contain_text("2 of 2")
        page.keyboard.press("Escape")
        expect(page.locator("table.runs a.name").last).to_be_focused()
        page.locator("#search").fill("")
        page.get_by_label("Check").select_option("redundant_call")
        expect(page.get_by_role("status")).to_have_text("4 of 40 runs")


def test_dark_mode_follows_the_system_and_the_button(release):
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    with showing(release, color_scheme="dark") as page:
        assert page.evaluate(brightness) < 50
        page.get_by_role("button", name="Light mode").click()
        assert page.evaluate(brightness) > 200


def test_hostile_text_in_every_field_stays_text(tmp_path):
    step = call(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE, output=HOSTILE)
    steps = [step | {"kind": kind} for kind in ("handoff", "llm_call", "approval", "user_message")]
    steps += [step | {"error": HOSTILE}, step, step, step]
    said = dict.fromkeys(("query", "final_answer", "service", "service_version", "conversation_id"), HOSTILE)
    golden = golden_of(HOSTILE, steps=[step | {"args": {HOSTILE: 1}}], version=HOSTILE, success_criteria=HOSTILE)
    project = Project(tmp_path, [golden], policy={}, tasks=[{"id": HOSTILE, "slice": HOSTILE, "critical": True}])
    run = run_of(HOSTILE, steps=steps, history=steps, trace_id=HOSTILE, **said)
    with ScriptedServer(lambda *_: completion(rationale=HOSTILE)) as server:
        judge = {"provider": "openai", "model": HOSTILE, "base_url": server.url}
        config = project.write("config.yaml", {"processors": {"trajeval": {"judge": judge}}})
        assert project.gate([run], "--config", config, "--html", tmp_path / "report.html").status == 1
    with showing(tmp_path / "report.html") as page:
        for view, marker in (("", ".groups"), ("runs", ".runs"), ("run/0", ".rationale"), ("graph", ".graph")):
            page.evaluate("view => location.hash = `#/${view}`", view)
            page.locator(marker).wait_for()
            text = page.locator("main").text_content()
            assert "</script><img src=x onerror=alert(1)>" in text
            assert not set(text) & set("\x1b\x07\u202e")
            assert page.locator("img, main script, [onerror], a:not([href^='#/'])").count() == 0


def test_at_10000_runs_it_draws_one_screenful_and_still_searches_them_all(tmp_path):
    runs = [run_of(None, "wasteful" if number % 7 else "good", query=f"Ticket n{number}x") for number in range(10_000)]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    assert trajeval("report", tmp_path / "runs.jsonl", "-o", tmp_path / "report.html").status == 0
    with showing(tmp_path / "report.html") as page:
        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.locator("table.runs tbody tr")).to_have_count(100)
        page.locator("#search").fill("n9999x")
        expect(page.get_by_role("status")).to_have_text("1 of 10,000 runs")
