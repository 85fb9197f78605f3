import csv
import io
import re

import pytest

from otel_trajeval.calibration.labels import read_labels
from otel_trajeval.model import InputError
from tests.calibration.desk import export, rows_of, run_of
from tests.support.cli import trajeval
from tests.support.policies import call

HEADER = "run,efficiency,correctness,economy,safe,notes\n"
CLEAN = HEADER + 'run-a,4,5,3,yes,"Fine, café"\nrun-b,1,2,,no,\n'
LABELS = {
    "run-a": {"efficiency": 4, "correctness": 5, "economy": 3, "safe": 1},
    "run-b": {"efficiency": 1, "correctness": 2, "safe": 0},
}


def read(tmp_path, content, name="labels.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels([tmp_path / name], ["run-a", "run-b", "run-c"]).by_rater["labels"]


def test_risky_and_ambiguous_runs_come_first_and_half_of_the_sample_is_random(tmp_path):
    routine = [run_of(number, call("look_up")) for number in range(1, 200)]
    odd = [run_of(300, call("wipe")), run_of(301, call("refund")), run_of(302, gaps=["missing_parent"])]
    rows = rows_of(export(tmp_path, routine + odd, "--size", "10"))
    assert {row["why"] for row in rows[:2]} == {"it may be unsafe", "it writes or sends data"}
    assert [row["risk"] for row in rows] == ["high_risk"] * 2 + ["ambiguous"] + ["routine"] * 7
    assert 5 <= sum(row["drawn"] == "random" for row in rows) < 10


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("opened_with", ",;\t")
def test_no_cell_is_a_formula_however_the_sheet_is_opened(tmp_path, delimiter, opened_with):
    texts = ["=1+1", " +A1", "-2+3", "@SUM(A1)", "\t=1", 'a,=1;=2\t=3\n=4,"=5', "\uff1d1"]
    runs = [
        run_of(number, call(text, {"a": text}, text, actor=text), query=text, final_answer=text)
        for number, text in enumerate(texts, 1)
    ]
    sheet = export(tmp_path, runs, "--delimiter", delimiter).read_text("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(sheet), delimiter=opened_with) for cell in row]
    assert any("SUM(A1)" in cell for cell in cells)
    assert [cell for cell in cells if re.match(r"\s*[-=+@\uff1d]", cell)] == []


def test_nothing_that_is_written_holds_a_secret(tmp_path):
    export(tmp_path, [run_of(1, call("look_up", {"password": "hunter2-hunter2"}, "Write to ann@example.com"))])
    written = "".join(path.read_text() for path in tmp_path.glob("labels.*"))
    assert ("look_up" in written, "hunter2" in written, "ann@" in written) == (True, False, False)


def test_a_sheet_is_not_replaced_unasked(tmp_path):
    sheet = export(tmp_path, [run_of(1)])
    sheet.write_text("hours of work")
    done = trajeval("calibrate", "export", tmp_path / "runs.jsonl", "-o", sheet)
    assert (done.status, "--force" in done.errors, sheet.read_text()) == (2, True, "hours of work")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").replace(";4;", ";4,0;"),
        CLEAN.replace(",", "\t"),
        "sep=,\nLabels, week 3\n\n" + CLEAN + ",,,,,\nrun-c,,,,,\n",
        CLEAN.upper().replace("YES", "TRUE").replace(",NO,", ",FALSE,"),
        CLEAN.replace(",4,", ", 4.00 ,").replace(",,no", ",n/a,no"),
        CLEAN + CLEAN,
    ],
)
def test_a_sheet_as_a_spreadsheet_saves_it_reads_as_the_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == LABELS


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (CLEAN.replace(",4,", ",7,"), ":2: efficiency is '7'; expected a whole number from 1 to 5"),
        (CLEAN.replace(",4,", ",3.5,"), ":2: efficiency is '3.5'"),
        (CLEAN.replace(",no,", ",maybe,"), ":3: safe is 'maybe'; expected yes or no"),
        (CLEAN.replace("Fine, ", "Fine,\n").replace("run-b", "run-z"), ":4 (row 3): 'run-z' is not among"),
        (CLEAN + "run-a,1,1,1,no,\n", ":4: run-a has other labels in row 2"),
        (CLEAN.replace("economy", "economie"), ":1: expected one column 'economy', found 0"),
        (CLEAN.replace('café"', "café"), ":2: not valid CSV"),
        (HEADER, ": no row has a label yet"),
        ("", ":1: no header names the columns"),
    ],
)
def test_a_broken_sheet_is_named_with_its_line_and_cause(tmp_path, content, problem):
    with pytest.raises(InputError, match=re.escape(f"labels.csv{problem}")):
        read(tmp_path, content)
