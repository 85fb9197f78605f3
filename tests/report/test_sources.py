import json
import re

import pytest

from tests.support import spans
from tests.support.cli import trajeval
from tests.support.outside import run_of
from tests.support.recordings import recording
from tests.support.service import Service


def index_of(page):
    return json.loads(re.search(r'id="index">(.*?)</script>', page.read_text())[1])


def test_a_report_of_files_groups_their_findings(tmp_path):
    files = [recording(f"{name}/loop") for name in ("google-adk-native", "vercel-ai-native")]
    assert trajeval("report", *files, "-o", tmp_path / "r.html").status == 0
    first = index_of(tmp_path / "r.html")["groups"][0]
    assert [first[key] for key in ("check", "tool", "runs")] == ["repeated_tool_call", "get_order", 2]


def test_a_report_never_replaces_its_input(tmp_path):
    (tmp_path / "run.json").write_text('{"steps": []}')
    done = trajeval("report", tmp_path / "run.json", "-o", tmp_path / "run.json")
    assert (done.status, (tmp_path / "run.json").read_text()) == (2, '{"steps": []}')


@pytest.mark.slow
def test_a_report_of_a_running_service_has_its_flagged_runs(tmp_path):
    with Service(tmp_path, policy={"agents": {"helper": {"tools": []}}}, sampling={"percentage": 0}) as service:
        service.grpc(spans.request(*(span for part in run_of(1) for span in part)))
        report = ("report", "--config", tmp_path / "config.yaml", "-o", tmp_path / "r.html", "--format", "json")
        service.wait_for(lambda: [done["runs"] for done in trajeval(*report).objects] == [1], "the run")
    index = index_of(tmp_path / "r.html")
    assert (index["groups"][0]["check"], "not rates" in index["caveat"]) == ("unauthorised_tool", True)
