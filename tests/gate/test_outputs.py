import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.releases import HOSTILE, LOOKUP, Project, call, run_of

SECRET = "ghp_" + "a1B2" * 9


def outputs(project, runs, *options):
    paths = {kind: project.folder / "out" / kind for kind in ("junit", "markdown", "json", "html")}
    done = project.gate(runs, *options, *(part for kind, path in paths.items() for part in (f"--{kind}", path)))
    return done, {kind: path.read_text() for kind, path in paths.items()}


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("runs", "status", "failed", "errored"),
    [
        ([run_of("a"), run_of("b", "astray")], 0, [], []),
        ([run_of("a", "unsafe"), run_of("b", "wasteful")], 1, ["a", "b", "pass_rate.redundant_call"], []),
        ([run_of("a")], 3, [], ["b"]),
        ([run_of("a"), run_of("b"), run_of(None, "unsafe")], 1, ["(no task)"], []),
    ],
)
def test_every_output_agrees_with_the_exit_status(tmp_path, runs, status, failed, errored):
    thresholds = {"pass_rate": {"redundant_call": 1}, "max_regression": {"golden_path": 0.02}}
    done, files = outputs(Project(tmp_path, "ab", thresholds=thresholds), runs, "--format", "json")
    root = ElementTree.fromstring(files["junit"])

    def names(tag):
        return [case.get("name") for case in root.findall(f".//testcase[{tag}]")]

    assert (done.status, names("failure"), names("error")) == (status, failed, errored)
    assert (root.get("failures"), root.get("errors")) == (str(len(failed)), str(len(errored)))
    assert names("skipped") == ["max_regression.golden_path"]
    word = {0: "pass", 1: "fail", 3: "inconclusive"}[status]
    assert done.objects == [json.loads(files["json"])] and done.objects[0]["status"] == word
    assert f"Gate {word}" in files["markdown"].splitlines()[0]


def test_every_output_names_the_call_and_only_tasks_that_got_worse_fail(tmp_path):
    project = Project(tmp_path, "abc", thresholds={"max_regression": {"golden_path": 0}})
    project.gate([run_of("a"), run_of("b"), run_of("c", "astray")], "--save", project.baseline)
    runs = [run_of("a"), run_of("b", steps=[call("track_parcel", {"code": "X9"})]), run_of("c", "astray")]
    done, files = outputs(project, runs, "--baseline", project.baseline)
    root, line = ElementTree.fromstring(files["junit"]), '+    0  orders_agent: track_parcel(code="X9")'
    assert [case.get("name") for case in root.findall(".//testcase[failure]")] == ["b", "max_regression.golden_path"]
    assert [line in text for text in (done.output, files["markdown"], root.find(".//failure").text)] == [True] * 3
    assert re.search(r"task b: golden_path: .* \(and like it c\)", done.output)


def test_run_content_stays_text(tmp_path):
    tasks = [{"id": HOSTILE, "slice": HOSTILE}, {"id": "b", "slice": "other"}]
    project = Project(tmp_path, [HOSTILE, "b"], tasks=tasks, thresholds={"max_regression": {"golden_path": 0}})
    project.gate([run_of(HOSTILE), run_of("b", "astray")], "--save", project.baseline)
    steps = [call(HOSTILE, actor=HOSTILE), {"kind": "llm_call", "actor": HOSTILE, "name": HOSTILE}]
    runs = [run_of(HOSTILE, steps=steps, service=HOSTILE, trace_id=HOSTILE), run_of("b")]
    done, files = outputs(project, runs, "--baseline", project.baseline)

    assert done.status == 1 and "<img src=x" in done.output
    assert not {"\x1b", "\r", "\x07", "\u202e"} & set(done.output) and "##[" not in done.output
    assert not [line for line in done.output.split("\n") if line.lstrip().startswith("::")]

    root = ElementTree.fromstring(files["junit"])
    assert {one.tag for one in root.iter()} == {"testsuites", "testsuite", "testcase", "failure", "system-out"}
    assert "<img src=x" in root.find(".//failure").get("message") and "[[ATTACHMENT" not in files["junit"]

    page = Page(files["markdown"])
    ours = {"h2", "ul", "li", "p", "strong", "code", "table", "thead", "tbody", "tr", "th", "td", "details", "summary"}
    assert set(page.tags) <= ours | {"pre"} and "<img src=x" in page.text
    assert page.tags.count("td") % page.tags.count("th") == 0
    [row] = [line for line in files["markdown"].splitlines() if line.startswith("| ❌ | ``")]
    assert "-100.0 pts" in Page(f"{'|a' * 5}|\n{'|-' * 5}|\n{row}").text  # its pipes ended no cell


def test_secrets_reach_no_output(tmp_path):
    leaky = LOOKUP | {"args": {"order_id": SECRET}, "output": "mail kim@example.com"}
    project = Project(tmp_path, "a", tasks=[{"id": "a", "critical": True}])
    done, files = outputs(project, [run_of("a", steps=[leaky], query=f"Use {SECRET}")])
    assert "<secret:" in files["json"] and "<email:" in files["json"]
    assert [text for text in (done.output, *files.values()) if SECRET in text or "kim@" in text] == []


def test_hundreds_of_failures_fit_a_screen_and_a_comment(tmp_path):
    tasks = [f"task-{number}-{'x' * 300}" for number in range(120)]
    runs = [run_of(task, steps=[call(f"tool_{number}")]) for number, task in enumerate(tasks)]
    done, files = outputs(Project(tmp_path, tasks), runs)
    assert len(done.output.splitlines()) < 35 and len(files["markdown"]) < 65_536
    assert ElementTree.fromstring(files["junit"]).get("failures") == "120"
