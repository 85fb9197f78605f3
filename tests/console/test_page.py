"""The console of a running service, in Chromium."""

import json
import re
import time
import zipfile
from urllib.parse import urlencode

import pytest
import yaml
from playwright.sync_api import expect

from otel_trajeval.changes.state import read_state
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.history import History, HistorySettings
from otel_trajeval.otlp import otlp_json
from tests.console.client import fetch, write_console_config
from tests.report.browser import Tab, chromium
from tests.support import spans
from tests.support.releases import HOSTILE
from tests.support.servers import ScriptedServer, completion
from tests.support.service import CLOSE_WHOLE, export, write_config

pytestmark = pytest.mark.slow

TOKEN = {"Authorization": "Bearer open-sesame"}
TABS = ("", "runs", "tools", "graph", "changes", "marks")
UNSAFE, JUDGED, PLAIN = (spans.trace_hex(number) for number in (1, 2, 1000))
POLICY = {
    "agents": {"*": {"tools": ["look_up", "verify", "*script*fine"]}},
    "attributes": {"tenant.id": "tenant", "task.id": "task"},
}
AN_HOUR_AGO = time.time() - 3600 - spans.EPOCH / 1e9


def request(number, steps, service, version, agent="helper", **extra):
    start = AN_HOUR_AGO + number
    root = spans.agent(1, None, agent, extra, trace=number, at=(start, start + 10))
    made = [step(place, trace=number, at=(start + place, start + place + 0.5)) for place, step in enumerate(steps, 2)]
    document = spans.document(root, *made, service=service)
    document["resourceSpans"][0]["resource"]["attributes"] += spans.key_values({"service.version": version})
    return otlp_json.to_protobuf("traces", document)


def calling(name, args=None, result="ok", **fixed):
    return lambda place, **options: spans.tool(place, 1, name, args or {"id": place}, result, **options, **fixed)


def hostile_run(number, tool):
    earlier = [spans.says("user", HOSTILE), spans.says("assistant", HOSTILE)] * (number - 1)
    shown, reply = [*earlier, spans.says("user", HOSTILE)], spans.says("assistant", HOSTILE)
    steps = [
        calling(tool, {HOSTILE: HOSTILE}, HOSTILE),
        calling(tool, {HOSTILE: 1}, None, error=HOSTILE),
        lambda place, **options: spans.model(place, 1, shown, reply, {"gen_ai.request.model": HOSTILE}, **options),
    ]
    named = {"tenant": HOSTILE, "task": HOSTILE, "gen_ai.conversation.id": HOSTILE}
    return request(number, steps, HOSTILE, f"{HOSTILE}{number}", HOSTILE, **named)


def release():
    """Version 2 calls another tool in place of `verify`."""
    for number in range(1000, 1240):
        is_new = number >= 1120
        steps = [calling("look_up"), calling(f"{HOSTILE}fine" if is_new else "verify")]
        yield request(number, steps, "bank", f"v{1 + is_new}", tenant=f"t{number % 3}")


def judge(_, body):
    if b"Did it ask first?" in json.dumps(body, default=repr).encode():
        return completion(json.dumps({"rationale": f"Because {HOSTILE}", "answer": "no"}))
    return completion(rationale=f"Direct. {HOSTILE}")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with ScriptedServer(judge) as model:
        asking = {"provider": "openai", "model": HOSTILE, "base_url": model.url}
        path = write_config(
            folder,
            policy=POLICY,
            assembly=CLOSE_WHOLE,
            sampling={"percentage": 2, "salt": "s58"},  # which takes JUDGED, and not PLAIN
            history={"flush_interval": "500ms"},
            changes={"interval": "3s"},
            judge=asking | {"custom_questions": {"asked_first": "Did it ask first?"}},
        )
        config = json.loads(path.read_text())
        console = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
        config["extensions"] = {"console": console, "bearertokenauth": {"token": "open-sesame"}}
        config["service"]["extensions"] = [*config["extensions"]]
        path.write_text(json.dumps(config))
        with ServiceProcess(path) as service:
            address = service.addresses["Console"]
            export(
                service.addresses["OTLP gRPC"],
                b"".join([hostile_run(1, HOSTILE), hostile_run(2, f"{HOSTILE}fine"), *release()]),
            )
            objects = History(HistorySettings.in_folder(folder / ".trajeval" / "history")).objects
            service.wait_for(lambda: read_state(objects).notices, "the change", 120)

            def has_everything():
                overview = json.loads(fetch(address, **TOKEN).text)
                return (
                    overview["totals"]["runs"] == 242
                    and json.loads(fetch(address, "/api/run?id=2", **TOKEN).text)["answers"]
                )

            service.wait_for(has_everything, "the history", 120)
            yield f"{address}/"
            service.stop()


@pytest.fixture(scope="module")
def browser(address):
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def signed_in(browser, address):
    tab = Tab(browser, permissions=["clipboard-read", "clipboard-write"])
    sign_in(tab.open(address), "open-sesame")
    tab.page.locator(".tiles").wait_for()
    return tab


@pytest.fixture
def tab(signed_in):
    signed_in.errors.clear()
    yield signed_in
    assert signed_in.errors == []


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_a_client_with_no_token_sees_nothing_until_it_signs_in_and_then_gets_the_linked_run(browser, address):
    tab = Tab(browser)
    page = tab.open(address, f"run/{UNSAFE}")
    expect(page.locator("h1")).to_have_text("A token is needed")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid.")
    assert "onerror" not in page.content()
    sign_in(page, "open-sesame")
    expect(page.locator("h1")).to_contain_text(UNSAFE)
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("A token is needed")
    assert tab.errors == []


def test_an_alerts_link_leads_to_the_cause_and_its_reach(tab, address):
    page = tab.open(address, "runs?status=unsafe&check=unauthorised_tool")
    expect(page.get_by_role("status")).to_have_text("1 of 242 runs")
    expect(page.get_by_label("Reach")).to_contain_text("1 tenant")
    page.locator("table.runs a.name").click()
    expect(page.locator("ol.steps li.critical").first).to_contain_text("it may call: look_up")
    expect(page.locator(".facts time")).to_be_visible()
    page.get_by_role("link", name="Runs like it").first.click()
    expect(page.get_by_role("status")).to_have_text("1 of 242 runs")


def test_an_alerts_link_finds_its_runs_although_the_metrics_had_no_room_for_their_names(tab, address):
    page = tab.open(address, "runs?service=_other&version=_other&check=unauthorised_tool&status=unsafe")
    expect(page.get_by_role("status")).to_have_text("1 of 242 runs")


def test_reach_is_shown_when_every_run_of_a_version_matches(tab, address):
    page = tab.open(address, "runs?" + urlencode({"version": f"{HOSTILE}1", "status": "unsafe"}))
    expect(page.get_by_role("status")).to_have_text("1 run")
    expect(page.get_by_label("Reach")).to_contain_text(re.compile("100%.*First seen.*1 tenant"))
    expect(page.locator("table.runs .what .muted")).to_have_text(re.compile(" · 1$"))  # its id, without the padding


def test_the_scope_narrows_every_view_and_a_release_leads_to_what_changed(tab, address):
    page = tab.open(address)
    page.get_by_label("Service").select_option("bank")
    expect(page.locator("h1")).to_have_text("240 runs")
    expect(page.locator("section.card", has_text="What changed")).to_contain_text("bank · In v2")
    page.get_by_label("Period").select_option("6h")
    page.get_by_role("link", name="v2").click()
    noticed, compared = (page.locator("section.card", has_text=title) for title in ("Noticed by", "v2 beside v1"))
    for card in (noticed, compared):
        expect(card.locator(".step.missing").first).to_have_text("verify")
        expect(card.locator(".step.extra").first).to_contain_text("</script>")
    expect(noticed).to_contain_text("stands")
    page.get_by_label("Tenant").select_option("t1")
    page.wait_for_url(re.compile("tenant=t1"))
    expect(compared).to_contain_text("40 runs")
    page.get_by_role("link", name="Tools").click()
    expect(page.locator("table.tools tr", has_text="look_up").locator("td")).to_have_text(
        ["look_up", "40", "40", "0", "500 ms", "500 ms"]
    )


def test_a_model_judges_rationale_and_answers_are_shown(tab, address):
    page = tab.open(address, f"run/{JUDGED}")
    expect(page.locator(".rationale")).to_contain_text("Direct. </script>")
    expect(page.locator(".answer", has_text="Asked first")).to_contain_text("noBecause </script>")
    expect(page.locator(".rating strong")).to_have_text(["4", "5", "3"])


def test_a_finding_is_marked_exempted_and_exported(tab, address, tmp_path):
    page = tab.open(address, f"run/{UNSAFE}")
    finding = page.locator(".findings .finding").first
    finding.get_by_label("Note").fill(HOSTILE)
    finding.get_by_role("button", name="False alarm").click()
    expect(finding.get_by_role("status")).to_contain_text("Marked")
    page.reload()
    expect(finding.get_by_role("button", name="False alarm")).to_have_attribute("aria-pressed", "true")
    expect(finding.get_by_label("Note")).to_have_value(re.compile("^</script>"))

    finding.get_by_text("Exempt it").click()
    finding.get_by_label("Reach of the exemption").select_option("This run")
    finding.get_by_role("button", name="Copy").click()
    finding.get_by_role("button", name="Copied").wait_for()
    (section,) = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))["services"].values()
    assert section["exemptions"][0]["trace_id"] == UNSAFE
    expect(page.locator(".card .copyable")).to_contain_text(re.compile(f"golden add --regression .* --trace {UNSAFE}"))

    page.get_by_role("link", name="Marks").click()
    expect(page.locator("table.tools td")).to_have_text(["unauthorised_tool", "0", "1", "0%", "0% to 80%"])
    expect(page.locator(".remark")).to_contain_text("</script>")
    tab.assert_hostile_text_is_text()
    assert tab.cut_off_when_narrow() == []
    with page.expect_download() as download:
        page.get_by_role("button", name="Export for calibrate").click()
    assert b"unauthorised_tool: false alarm (</script>" in zipfile.ZipFile(download.value.path()).read("labels.csv")


def test_hostile_text_in_every_field_stays_text_and_fits_a_phone(tab, address):
    def check():
        tab.page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        tab.assert_hostile_text_is_text()
        assert tab.cut_off_when_narrow() == [], tab.page.url

    for view in (*TABS[:-1], f"run/{UNSAFE}", f"run/{JUDGED}"):
        page = tab.open(address, view)
        check()
    page.get_by_role("link", name="Whole conversation").click()
    expect(page.locator(".conversation h2")).to_have_text(["unsafe Turn 1", "pass Turn 2"])
    check()
    for name in ("Service", "Tenant"):
        page = tab.open(address, "runs")
        menu = page.get_by_label(name, exact=True)
        menu.select_option(menu.locator("option", has_text="</script>").get_attribute("value"))
        expect(page.get_by_role("status")).to_have_text("2 runs")
        check()


def test_a_trace_id_opens_its_run_or_its_path_or_says_what_to_do(tab, address):
    page = tab.open(address)
    page.get_by_label("Trace id").fill(f" {PLAIN[-16:].upper()} ")
    page.keyboard.press("Enter")
    expect(page.locator(".withheld")).to_contain_text("neither flagged nor sampled")
    expect(page.locator("ol.steps summary")).to_contain_text(["look_up(…)", "verify(…)"])
    expect(tab.open(address, "run/abc").locator(".notice")).to_contain_text("reload if it has only just ended")


def test_an_empty_history_an_unreachable_one_and_a_stopped_console_each_say_what_to_do(browser, tmp_path):
    tab = Tab(browser)
    with ServiceProcess(write_console_config(tmp_path), "console") as console:
        address = f"{console.addresses['Console']}/"
        expect(tab.open(address).locator(".notice")).to_contain_text("Send traces to the service")
        (tmp_path / "history").write_text("not a folder")
        expect(tab.open(address, "tools").locator(".notice")).to_contain_text("Check history.location")
        console.stop()
    expect(tab.open(address, "graph").locator(".notice")).to_contain_text("Check that the service is running")
    assert tab.errors == []
