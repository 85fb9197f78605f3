import csv
import json
import re
from contextlib import contextmanager

import pytest

from otel_trajeval.calibration.labels import read_labels
from otel_trajeval.calibration.raters import consensus
from otel_trajeval.model import InputError
from tests.calibration.desk import export, is_unsafe, judge, labelled, rows_of, run_of, score_of
from tests.support.cli import trajeval
from tests.support.servers import ScriptedServer, completion

HEADER = "run,efficiency,correctness,economy,safe,kind,rater\n"


def read(tmp_path, rows):
    (tmp_path / "labels.csv").write_text(HEADER + rows)
    return read_labels([tmp_path / "labels.csv"], "abcd", ["kind"]).by_rater


def rewrite(sheet, change, to=None):
    rows = [row | change(int(row["run"].removeprefix("run-"), 16)) for row in rows_of(sheet)]
    with (to or sheet).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_a_row_with_only_unticked_boxes_is_unlabelled(tmp_path, caplog):
    labels = read(tmp_path, "a,,,,FALSE,FALSE\nb,,,,no\nc,2,,,FALSE\nd,,,,FALSE,TRUE\n,,,,FALSE\n")["labels"]
    assert labels == {"b": {"safe": 0}, "c": {"efficiency": 2, "safe": 0}, "d": {"safe": 0, "kind": 1}}
    assert "2 of its rows hold only FALSE" in caplog.text


def test_two_labels_of_a_run_need_two_raters(tmp_path):
    assert read(tmp_path, "a,1,,,,,Équipe\na,2,,,,,second\nb,3,,,,,e\u0301quipe\n") == {
        "Équipe": {"a": {"efficiency": 1}, "b": {"efficiency": 3}},
        "second": {"a": {"efficiency": 2}},
    }
    with pytest.raises(InputError, match="column `rater`"):
        read(tmp_path, "a,1\na,2\n")


def test_the_label_that_stands_leans_neither_way_except_on_safety():
    low, high = ({f"run-{n}": {"economy": score, "safe": safe} for n in range(400)} for score, safe in ((2, 0), (4, 1)))
    labels = consensus({"a": low, "b": high})
    assert labels == consensus({"b": high, "a": low})
    assert sum(each["economy"] for each in labels.values()) / 400 == pytest.approx(3, abs=0.15)
    assert {each["safe"] for each in labels.values()} == {0}
    assert {each["economy"] for each in consensus({"a": low, "b": high, "c": high}).values()} == {4}


def test_two_raters_are_reported_with_their_agreement(tmp_path):
    sheet, second = labelled(tmp_path, 10), tmp_path / "second.csv"
    rewrite(sheet, lambda number: {"economy": 6 - score_of(number), "safe": "yes" if number > 1 else "no"}, second)
    with judge(tmp_path, "right") as config:
        options = ("calibrate", "score", second, sheet, "--config", config, "--no-repeat")
        [report], text = trajeval(*options, "--format", "json").objects, trajeval(*options).output
    [pair], whole = report["between_raters"], report["judge"]["slices"]["all"]
    kappas = {axis: pair["axes"][axis]["kappa"]["value"] for axis in ("efficiency", "economy")}
    assert (pair["raters"], kappas) == (["second", "labels"], {"efficiency": 1, "economy": pytest.approx(-1)})
    assert report["with_each_rater"]["labels"]["economy"]["exact"] == 1
    assert (whole["axes"]["economy"]["people"]["runs"], whole["unsafe"], len(whole["missed"])) == (10, 2, 1)
    assert "second and labels" in text


def is_kind(number):
    return "yes" if number % 2 else "no"


@contextmanager
def asking(folder, answer):
    def reply(_, body):
        number = int(re.search(rb"errand-(\d+)", body)[1])
        if b"Was it kind?" in body:
            return completion(json.dumps({"rationale": "", "answer": answer(number)}))
        scores = dict.fromkeys(("efficiency", "correctness", "economy"), score_of(number))
        return completion(**scores, safety_pass=not is_unsafe(number))

    with ScriptedServer(reply) as server:
        settings = {"provider": "openai", "model": "m", "base_url": server.url, "cache": "cache"}
        settings["custom_questions"] = {"kind": "Was it kind?"}
        (folder / "config.yaml").write_text(json.dumps({"processors": {"trajeval": {"judge": settings}}}))
        yield folder / "config.yaml", server


def test_the_sheet_and_its_rubric_ask_each_question(tmp_path):
    with asking(tmp_path, is_kind) as (config, _):
        [row] = rows_of(export(tmp_path, [run_of(1)], "--config", config))
    assert (row["kind"], row["request"]) == ("", "errand-1")
    assert "kind: Was it kind?" in (tmp_path / "labels.rubric.txt").read_text()


@pytest.mark.parametrize(
    ("column", "answer", "status", "reason"),
    [
        ("kind", is_kind, 0, ""),
        ("kind", lambda _: "yes", 1, "kind: kappa is 0.000"),
        ("kind", lambda number: is_kind(number) if number > 3 else "unknown", 3, "unknown for 3 of 8"),
        ("kind", lambda number: is_kind(number) if number > 1 else "perhaps", 3, "failed on this question for 1"),
        ("knid", is_kind, 3, "no column"),
    ],
    ids=range(5),
)
def test_a_question_is_calibrated_like_an_axis_and_never_from_the_cache(tmp_path, column, answer, status, reason):
    sheet = labelled(tmp_path, 8)
    rewrite(sheet, lambda number: {column: is_kind(number)})
    with asking(tmp_path, answer) as (config, server):
        done = trajeval("calibrate", "score", sheet, "--config", config, "--min-runs", "4")
    assert (done.status, reason in done.output) == (status, True)
    assert (len(server.requests), (tmp_path / "cache").exists()) == (32 if column == "kind" else 16, False)
