"""Each folder under cases/ has a policy, runs, and in case.json what `trajeval check` must say of them."""

import json
from pathlib import Path

import pytest

from tests.support.cli import trajeval


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "cases").iterdir()), ids=lambda path: path.name)
def test_case(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for expected in json.loads(Path("case.json").read_text())["commands"]:
        verdicts = trajeval(*expected.pop("run").split()).objects
        findings = [finding for verdict in verdicts for finding in verdict["findings"]]
        seen = {
            "status": [verdict["status"] for verdict in verdicts],
            "statuses": [verdict["status"] for verdict in verdicts],
            "fails": [finding["check"] for finding in findings if finding["level"] in ("fail", "critical")],
        }
        assert verdicts
        assert {finding["check"] for finding in findings}.isdisjoint(expected.pop("does_not_find", ()))
        assert expected == {key: seen[key] for key in expected}
