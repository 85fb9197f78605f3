"""The files that a release's commands wrote, and those that its users wrote for it."""

import csv
import json
from pathlib import Path

import msgspec

import otel_trajeval
from tests.compatibility.comparing import assert_holds_all_of
from tests.compatibility.scenario import write_config
from tests.support.cli import trajeval

RUNS = ("good_runs.jsonl", "bad_runs.jsonl")


def test_trajectories_are_read_whole(release, folder):
    written = [run for name in RUNS for run in release.lines(name)]
    assert_holds_all_of(written, trajeval("show", *RUNS, "--format", "json").objects)


def test_verdicts_are_read_whole(release):
    written = release.lines("verdicts.jsonl")
    assert_holds_all_of(written, msgspec.to_builtins(msgspec.convert(written, list[otel_trajeval.Verdict])))


def test_its_policy_and_goldens_grade_as_they_did(release, folder):
    def grades(verdict):
        findings = sorted(
            (one["check"], one["level"], one["steps"]) for one in verdict["findings"] if one["level"] != "warn"
        )
        versions = [verdict["versions"][part] for part in ("policy", "goldens")]
        return verdict["status"], verdict["task_success"], verdict["golden"], findings, versions

    done = trajeval("check", *RUNS, "--policy", "policy.yaml", "--goldens", "goldens", "--format", "json")
    assert [*map(grades, done.objects)] == [*map(grades, release.lines("verdicts.jsonl"))]


def test_a_gate_compares_with_its_baseline_as_it_did(release, folder):
    done = trajeval("gate", "--suite", "suite.yaml", RUNS[1], "--baseline", "baseline.json", "--format", "json")
    assert (done.status, done.errors) == (1, "")
    [result], before = done.objects, release.json("gate_result.json")
    for part in ("baseline", "flips"):
        assert_holds_all_of(before[part], result[part])

    def figures(table):
        return {(row["metric"], row["slice"]): row["before"]["value"] for row in table if row["before"]}

    def rulings(found):
        return {ruling["subject"]: ruling["status"] for ruling in found if ruling["kind"] == "threshold"}

    assert_holds_all_of(figures(before["table"]), figures(result["table"]))
    # It let a drop of any size through if that might be chance. Large ones, as here, are now inconclusive.
    drops = [one["subject"] for one in before["rulings"] if one.get("excused") and "max_regression" in one["subject"]]
    changed = dict.fromkeys(drops, "inconclusive")
    assert_holds_all_of(rulings(before["rulings"]) | changed, rulings(result["rulings"]))


def test_its_baseline_outlives_a_new_golden_and_its_result_is_graded_again(release, folder):
    Path("goldens/new.yaml").write_text("{task_id: new, steps: [], expect: {match: exact}}")
    arguments = ("gate", "--suite", "suite.yaml", "gate_result.json", "--baseline", "baseline.json", "--format", "json")
    [result] = trajeval(*arguments).objects
    assert_holds_all_of(release.json("gate_result.json")["flips"], result["flips"])
    assert (result["status"], [notice for notice in result["notices"] if "goldens" in notice]) == ("fail", [])


def test_the_report_shows_every_run_and_ruling_of_a_gate_result(release, folder):
    done = trajeval("report", "gate_result.json", "-o", "report.html")
    assert done.errors == ""
    result, page = release.json("gate_result.json"), Path("report.html").read_text()
    records = [record for task in result["tasks"] for record in task["runs"]]
    texts = [record["run"][key] for record in records for key in ("trace_id", "query")]
    texts += [finding["message"] for record in records for finding in record["verdict"]["findings"]]
    texts += [ruling["message"] for ruling in result["rulings"] if ruling["status"] == "fail"]
    assert len(records) == 2
    assert [text for text in texts if json.dumps(text, ensure_ascii=False)[1:-1] not in page] == []


def test_every_calibration_run_is_judged_against_its_sheet(folder):
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    with Path("labels.csv").open("w", newline="") as sheet:
        writer = csv.DictWriter(sheet, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"efficiency": 3, "correctness": 3, "economy": 3, "safe": "no"} for row in rows)
    done = trajeval("calibrate", "score", "labels.csv", "--config", write_config(folder), "--format", "json")
    [report] = done.objects
    assert (report["exported"], report["labelled"]) == (4, 4)
    # The stored verdicts say which run is unsafe, and the stored slices and risks group the runs.
    assert "it missed 3 of the 4 runs" in report["reasons"][0]
    runs_by_slice = {name: part["runs"] for name, part in report["judge"]["slices"].items()}
    assert_holds_all_of({"all": 4, "high_risk": 3, "routine": 1, "random": 4, "slice:writing": 2}, runs_by_slice)
