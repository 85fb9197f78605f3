import csv
import io
import json
import shlex
import zipfile

import pytest
import yaml

from otel_trajeval.calibration.labels import read_labels
from otel_trajeval.calibration.sample import read_items
from otel_trajeval.evaluation import Evaluator
from tests.console.client import Console
from tests.support.cli import trajeval
from tests.support.history import remember, run_calling

pytestmark = pytest.mark.slow

POLICY = {"agents": {"agent": {"tools": ["look_up"]}}}
SCOPE = {"tenant": "no", "service_version": "1.10", "conversation_id": "c[1]*"}


@pytest.fixture
def console(tmp_path):
    (tmp_path / "goldens").mkdir()
    console = Console(tmp_path, POLICY, goldens="goldens")
    runs = [run_calling(n, "refund", *["wipe"] * (n == 4), query="Refund me.", **SCOPE) for n in (1, 2, 3, 4)]
    remember(console.history, runs, console.evaluator)
    return console


def test_marks_give_each_checks_precision_and_every_console_sees_them(console, tmp_path):
    for number, label in (("1", "false_alarm"), ("1", "right"), ("2", "right"), ("3", "false_alarm"), ("4", "right")):
        console.mark(number, label, "Ask ann@example.com")
        console.ask("marks")
    console.mark("4", None)
    (tmp_path / "history" / "marks" / "v1" / "cut.json").write_text("{")
    for each in (console, Console(tmp_path, POLICY)):
        (check,) = each.ask("marks")["checks"]
        assert (check["check"], check["right"], check["falseAlarms"]) == ("unauthorised_tool", 2, 1)
        assert check["interval"] == pytest.approx([0.208, 0.939], abs=0.001)  # Wilson's, for 2 of 3
        assert each.ask("run", id="3")["actions"][0]["mark"]["note"].startswith("Ask <email:")
    assert (console.ask("marks", tenant="other")["count"], console.ask("marks", tenant="other")["others"]) == (0, 3)


def test_a_mark_needs_a_real_finding_and_a_known_label(console):
    mark = {"id": "1", "subject": console.ask("run", id="1")["actions"][0]["subject"], "label": "right"}
    console.ask("marks", 409, body=mark | {"subject": {"check": "../../x"}})
    console.ask("marks", 404, body=mark | {"id": "9"})
    assert "label" in console.ask("marks", 400, body=mark | {"label": "maybe"})["message"]
    assert "2000" in console.ask("marks", 400, body=mark | {"note": "x" * 2001})["message"]
    assert console.ask("marks")["count"] == 0


def test_marks_become_a_sheet_that_calibrate_reads(console, tmp_path):
    export = ("calibrate", "export", "--config", console.config.path, "--marked", "-o", tmp_path / "labels.csv")
    assert "no finding has been marked" in trajeval(*export).errors
    console.mark("1", "right", "a,=1+1")
    console.mark("2", "false_alarm")
    console.mark("4", "false_alarm")  # its other critical finding is not marked
    assert trajeval(*export).status == 0
    sheet = (tmp_path / "labels.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(sheet.decode("utf-8-sig"))))
    assert [(row["run"][-1], row["safe"]) for row in rows] == [("1", "no"), ("2", "yes"), ("4", "")]
    assert rows[0]["notes"] == "unauthorised_tool: right (a,=1+1)"
    by_rater, _ = read_labels([tmp_path / "labels.csv"], read_items(tmp_path / "labels.runs.jsonl"), [])
    assert [len(labels) for labels in by_rater.values()] == [2]
    assert zipfile.ZipFile(io.BytesIO(console.ask("labels.zip"))).read("labels.csv") == sheet


def test_each_offered_exemption_hides_this_finding_and_no_wider_one(console, tmp_path):
    offers = console.ask("run", id="1")["actions"][0]["exemptions"]
    others = {"tenant": "yes", "service_version": "1.1", "conversation_id": "c1"}
    assert [one["label"] for one in offers] == [
        "This tenant",
        "This version",
        "This conversation",
        "This run",
        "Any run",
    ]
    for offer in offers:
        (tmp_path / "new.yaml").write_text(yaml.safe_dump(POLICY) + offer["text"])
        evaluator = Evaluator.load(tmp_path / "new.yaml")
        runs = [
            run_calling(1, "refund", **SCOPE),
            run_calling(1, "wipe", **SCOPE),
            run_calling(1, "refund", service="shop", **SCOPE),
            run_calling(2, "refund", **others),
        ]
        elsewhere = "pass" if offer["label"] == "Any run" else "fail"
        assert [evaluator.evaluate(run).status for run in runs] == ["pass", "fail", "fail", elsewhere], offer


def test_a_redacted_name_is_not_offered_in_an_exemption(console):
    remember(console.history, [run_calling(5, "refund", tenant="ann@example.com")], console.evaluator)
    assert [one["label"] for one in console.ask("run", id="5")["actions"][0]["exemptions"]] == ["This run", "Any run"]


def test_runs_with_64_bit_ids_are_offered_different_regression_tasks(console):
    remember(console.history, [run_calling(number << 60, "refund") for number in (0xA, 0xB)], console.evaluator)
    tasks = [console.ask("run", id=f"{digit:0<16}")["regression"].split()[-1] for digit in "ab"]
    assert tasks == ["regression-a0000000", "regression-b0000000"]


def test_the_offered_command_makes_a_regression_case(console, tmp_path):
    done = trajeval(*shlex.split(console.ask("run", id="1")["regression"])[1:])
    assert done.status == 0, done.errors
    (case,) = (path for path in (tmp_path / "goldens").rglob("*") if path.is_file())
    assert "unauthorised_tool" in json.dumps(yaml.safe_load(case.read_text())["regression"])
