import yaml

from otel_trajeval.evaluation import Evaluator
from tests.support.cli import trajeval
from tests.support.history import history_in, remember, run_calling


def test_every_good_path_is_learnt_from_and_the_policy_passes_them(tmp_path):
    good = [*(run_calling(n, "get_order", "issue_refund") for n in range(5)), run_calling(5, "get_rare")]
    runs = [*good, run_calling(6, *["loop"] * 5), run_calling(7, "crash", failed=True)]
    remember(history_in(tmp_path / "history"), runs, sampled=lambda run: run is good[0])
    (config := tmp_path / "config.yaml").write_text("processors: {trajeval: {history: {location: history}}}")
    assert trajeval("learn", "--config", config, "-o", tmp_path / "new.yaml").status == 0
    policy = yaml.safe_load((tmp_path / "new.yaml").read_text())
    assert sorted(policy["agents"]["agent"]["tools"]) == ["get_order", "get_rare", "issue_refund"]
    assert policy["tools"]["issue_refund"]["requires"] == ["get_order"]
    assert {Evaluator.load(tmp_path / "new.yaml").evaluate(run).status for run in good} == {"pass"}
    none = trajeval("learn", "--config", config, "--service", "other")
    assert none.status == 2 and "no good run in" in none.errors
