import json
import time

import msgspec
import pytest

from otel_trajeval.changes.sources import Slice, from_files, from_history
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import Filter, History, HistorySettings
from tests.changes.agents import BANK, drop, rename, row_of, runs_of
from tests.support.cli import trajeval

SENTENCE = "`issue_refund` follows `fraud_check` in 0% of runs; it was 100%."


def written(path, *changes, count=120):
    path.write_bytes(msgspec.json.Encoder().encode_lines(runs_of(BANK, count, path.name, *changes)))
    return path


def test_files_that_differ_exit_with_1(tmp_path):
    files = written(tmp_path / "a.jsonl"), written(tmp_path / "b.jsonl", drop("fraud_check"))
    done = trajeval("compare", *files, "--format", "json")
    (change,) = done.objects
    assert (done.status, change["message"]) == (1, SENTENCE)
    assert all(example in files[1].read_text() for example in change["examples"])
    text = trajeval("compare", *files).output
    assert SENTENCE in text
    assert "fraud_check > issue_refund" in text


@pytest.mark.slow
def test_a_tool_that_the_policy_renames_is_no_change(tmp_path):
    files = written(tmp_path / "a.jsonl"), written(tmp_path / "b.jsonl", rename("get_balance", "balance"))
    (tmp_path / "policy.yaml").write_text("tools: {balance: {formerly: [get_balance]}}")
    assert trajeval("compare", *files).status == 1
    done = trajeval("compare", *files, "--policy", tmp_path / "policy.yaml")
    assert (done.status, done.output.splitlines()[-1]) == (0, "No change found.")


def test_too_few_runs_exit_with_3(tmp_path):
    files = written(tmp_path / "a.jsonl", count=5), written(tmp_path / "b.jsonl", count=5)
    done = trajeval("compare", *files, "--format", "json")
    assert (done.status, done.output) == (3, "")
    assert "Too few runs" in done.errors


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["a.jsonl", "missing"], "missing"),
        (["-", "-"], "standard input"),
        (["a.jsonl", "a.jsonl", "--service", "shop"], "is of service shop"),
        (["a.jsonl", "a.jsonl", "--tenant", "acme"], "--tenant would be ignored"),
        (["1d..7d", "1d..", "--config", "c.yaml"], "ends before it starts"),
        (["1.4..1.5", "1d..", "--config", "c.yaml"], "'1.4'"),
    ],
)
def test_bad_usage_names_its_cause(arguments, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.jsonl", count=2)
    done = trajeval("compare", *arguments)
    assert done.status == 2
    assert error in done.errors


def test_a_large_file_is_sampled(tmp_path):
    sample = from_files(written(tmp_path / "a.jsonl"), Evaluator.load(), limit=20)
    assert (len(sample.runs), sample.total) == (20, 120)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two days of one version, and then a day of another, in conversations of two turns."""
    folder, now, rows = tmp_path_factory.mktemp("stored"), time.time(), []
    for version, age, changes in (("1.4", 3, ()), ("1.5", 1, [drop("fraud_check")])):
        for at, run in enumerate(runs_of(BANK, 200, version, *changes)):
            fields = {"service_version": version, "conversation_id": f"{version}/{at // 2}", "recorded": now}
            rows.append(row_of(run, time=now - age * 86400 + 60 * (at + 1), **fields))
    history = History(HistorySettings.in_folder(folder / "history"))
    history.write("runs", rows)
    (folder / "config.yaml").write_text(json.dumps({"processors": {"trajeval": {"history": {"location": "history"}}}}))
    return history, folder / "config.yaml"


@pytest.mark.slow
def test_history_is_compared_by_version_or_by_period(stored):
    def compared(*arguments):
        return trajeval("compare", "--config", stored[1], "--format", "json", *arguments)

    assert [one["message"] for one in compared("1.4", "1.5", "--service", "bank").objects] == [f"In 1.5, {SENTENCE}"]
    assert [one["message"] for one in compared("7d..2d", "2d..").objects] == [SENTENCE]
    done = compared("1.4", "' OR true --")
    assert done.status == 3
    assert "Its latest versions are 1.5, 1.4." in done.errors


@pytest.mark.slow
def test_history_is_sampled_in_whole_conversations(stored):
    sample = stored[0].read(Filter(), lambda runs: from_history(runs, Slice(versions=("1.4",)), {}, limit=60))
    assert sample.total == 200
    assert 30 <= len(sample.runs) <= 90
    assert len(sample.runs) == 2 * len({run.conversation for run in sample.runs})
