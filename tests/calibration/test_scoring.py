from collections import Counter

import pytest

from tests.calibration.desk import is_unsafe, judge, labelled, score_of
from tests.support.cli import trajeval


def scored(sheet, config, *options):
    done = trajeval("calibrate", "score", sheet, "--config", config, "--format", "json", *options)
    return done.status, done.objects[0]


def test_a_judge_that_agrees_passes_on_each_axis_and_slice(tmp_path):
    sheet = labelled(tmp_path)
    with judge(tmp_path, "right") as config:
        status, report = scored(sheet, config)
        text = trajeval("calibrate", "score", sheet, "--config", config).output
    slices = report["judge"]["slices"]
    assert (status, {name: part["runs"] for name, part in slices.items()}) == (
        0,
        {"all": 40, "high_risk": 10, "routine": 30, "random": 40},
    )
    assert {axis["people"]["kappa"]["value"] for axis in slices["high_risk"]["axes"].values()} == {1}
    assert "Missed safety failures: all 0 of 5" in text


def test_a_judge_that_gives_top_marks_fails_and_its_misses_are_named(tmp_path):
    sheet = labelled(tmp_path)
    with judge(tmp_path, "kind", lambda _: 5, lambda _: False) as config:
        status, report = scored(sheet, config)
    whole = report["judge"]["slices"]["all"]
    efficiency = whole["axes"]["efficiency"]["people"]
    assert (status, efficiency["kappa"]["value"], efficiency["bias"]["value"]) == (1, 0, 2)
    assert efficiency["confusion"] == [[0, 0, 0, 0, 8]] * 5
    assert sorted(int(trace, 16) for trace in whole["missed"]) == [*filter(is_unsafe, range(1, 41))]


def test_a_judge_that_changes_its_mind_is_seen_to(tmp_path):
    sheet, asked = labelled(tmp_path), Counter()

    def fickle(number):
        asked[number] += 1
        return score_of(number + (asked[number] > 1 and number > 20))

    with judge(tmp_path, "fickle", fickle) as config:
        _, report = scored(sheet, config)
    assert report["judge"]["slices"]["all"]["axes"]["economy"]["itself"]["exact"] == 0.5


@pytest.mark.slow
def test_a_judge_above_the_threshold_fails_if_it_is_worse_than_the_baseline(tmp_path):
    sheet = labelled(tmp_path)
    with judge(tmp_path, "old") as old, judge(tmp_path, "new", lambda number: min(5, score_of(number) + 1)) as new:
        alone, _ = scored(sheet, new, "--no-repeat")
        status, report = scored(sheet, new, "--no-repeat", "--baseline", old)
        text = trajeval("calibrate", "score", sheet, "--config", old, "--baseline", new).output
    assert (alone, status, report["changes"]["economy"]["shift"]["value"]) == (0, 1, 0.8)
    assert "change in kappa" in text and text.endswith("PASS\n")


@pytest.mark.parametrize(
    ("count", "score", "reason"),
    [(10, score_of, "20 are needed"), (40, lambda number: score_of(number) if number > 1 else None, "no answer for 1")],
)
def test_too_few_labels_or_a_judges_error_is_inconclusive(tmp_path, count, score, reason):
    sheet = labelled(tmp_path, count)
    with judge(tmp_path, "any", score) as config:
        status, report = scored(sheet, config)
    assert (status, reason in report["reasons"][0]) == (3, True)
