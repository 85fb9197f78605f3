"""The release that the gate exists to stop: the same answers, by worse paths, at a higher cost."""

import json

import pytest

from benchmarks.gates import blocked_share
from tests.support.releases import Desk, row_of

THRESHOLDS = {
    "median": {"efficiency": 4, "correctness": 4},
    "max_regression": {"golden_path": 0.02, "redundant_call": 0.02, "task_success": 0.02},
}
DESK = Desk(tasks=200, trials=5)
RELEASED = {"astray": 83, "wasteful": 36, "wrong": 60}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = DESK.project(tmp_path_factory.mktemp("release"), thresholds=THRESHOLDS, confidence=0.95)
    assert project.gate(DESK.runs("1.4", **RELEASED), "--save", project.baseline).status == 0
    return project


@pytest.mark.slow
def test_a_worse_planner_is_stopped_and_the_unchanged_one_ships(project):
    runs, saved = DESK.runs("1.5", astray=218, wasteful=111, wrong=60, prompt=1450, seed=1), project.folder / "r.json"
    done = project.gate(runs, "--baseline", project.baseline, "--json", saved)
    assert done.status == 1
    assert "golden_path fell 13.5 points, from 91.7% to 78.2%" in done.output
    assert "redundant_call fell 7.5 points, from 96.4% to 88.9%" in done.output
    assert "agent support-desk 1.5 (was support-desk 1.4)" in done.output
    assert len(done.output.splitlines()) <= 50
    result = json.loads(saved.read_text())
    success, cost = row_of(result, "task_success"), row_of(result, "cost")
    assert (success["before"]["value"], success["after"]["value"]) == (0.94, 0.94)
    assert cost["after"]["value"] / cost["before"]["value"] == pytest.approx(1.5, abs=0.06)
    assert {one["metric"] for one in result["rulings"] if one["status"] == "fail"} == {"golden_path", "redundant_call"}

    # Other runs go wrong this time, as they would.
    assert project.gate(DESK.runs("1.4", **RELEASED, seed=2), "--baseline", project.baseline).status == 0


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_an_unchanged_noisy_agent_is_blocked_in_at_most_5_percent_of_1000_gates():
    assert blocked_share(tasks=100, trials=3, drop=0, gates=1000) <= 0.05
    assert blocked_share(tasks=100, trials=3, drop=0.1, gates=100) >= 0.8
