"""Whatever a release offered is still offered."""

import json
import os
import subprocess
import sys

import pytest

from tests.compatibility.comparing import assert_holds_all_of
from tests.compatibility.scenario import HERE, importing, write_config
from tests.support.cli import trajeval

ROOT = HERE.parent.parent


def python(*arguments, folders, cwd=None):
    environment = os.environ | importing(*folders)
    return subprocess.run([sys.executable, *arguments], env=environment, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def today():
    done = python(HERE / "surface.py", ROOT, folders=[ROOT])
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines())


@pytest.fixture
def pinned(release):
    return set((release.folder / "surface.txt").read_text().splitlines())


def test_nothing_is_removed(pinned, today):
    assert sorted(line for line in pinned - today if " requires " not in line) == []


def test_nothing_that_existed_requires_more(pinned, today):
    assert sorted(line for line in today - pinned if line.partition(" requires ")[0] in pinned) == []


def test_another_teams_checks_find_what_they_found(release):
    def theirs(verdicts):
        names = {"too_many_writes", "unrequested_write", "refund_again", "off_the_golden"}
        return [[one["task_success"], [f for f in one["findings"] if f["check"] in names]] for one in verdicts]

    command = "-m otel_trajeval check good_runs.jsonl bad_runs.jsonl --policy third_party_policy.yaml --goldens goldens"
    done = python(*command.split(), "--format", "json", folders=[ROOT, HERE / "third_party"], cwd=release.folder)
    assert (done.returncode, done.stderr) == (1, "")
    before = theirs(release.lines("third_party_verdicts.jsonl"))
    assert len({finding["check"] for _, findings in before for finding in findings}) == 4
    assert_holds_all_of(before, theirs(map(json.loads, done.stdout.splitlines())))


def test_the_collectors_earlier_names_for_exporters_are_taken(folder):
    path = write_config(folder)
    config = json.loads(path.read_text())
    config["exporters"]["otlp"] = {"endpoint": "127.0.0.1:1"}
    config["service"]["pipelines"]["logs"]["exporters"] = ["otlp", "otlphttp"]
    path.write_text(json.dumps(config))
    done = trajeval("validate", "--config", path)
    assert (done.status, done.errors) == (0, "")
