"""A real Prometheus scrapes the real service, and is asked what Grafana would ask."""

import json
import subprocess
import time
from itertools import count

import pytest

from tests.deploy.image import DEPLOY
from tests.services import programs
from tests.support.outside import POLICY, run_of
from tests.support.servers import ScriptedServer, completion
from tests.support.service import CLOSE_ALL, Service
from tests.support.spans import request
from tools import dashboards

VARIABLES = {"$service": ".*", "$window": "5m", "$__range": "3600s", "$__rate_interval": "1m"}
PANELS = [
    panel
    for path in sorted(dashboards.FOLDER.glob("*.json"))
    for panel in json.loads(path.read_text())["panels"]
    if panel["type"] != "row"
]


def expression(target):
    text = target["expr"]
    for name, value in VARIABLES.items():
        text = text.replace(name, value)
    return text


def test_the_dashboards_are_current():
    assert {path: path.read_text() for path in dashboards.FOLDER.iterdir()} == dashboards.render(), "run make docs"


@pytest.fixture
def scraped(tmp_path, program):
    """Six runs pass, two are unsafe, and one is inconclusive, all before the first scrape."""
    program("prometheus")
    replies = count()
    with ScriptedServer(lambda *_: completion(correctness=2) if next(replies) else (400, b"{}")) as server:
        judge = {"provider": "openai", "model": "scripted", "base_url": server.url, "budget": {"tokens_per_day": 10**9}}
        policy = POLICY | {"prices": {"*": {"input": 1, "output": 2}}}
        options = {"sampling": {"percentage": 100}, "assembly": CLOSE_ALL}
        with Service(tmp_path, policy=policy, judge=judge, **options) as service:
            for number, tool in enumerate(["look_up"] * 6 + ["shred"] * 2, 1):
                service.grpc(request(*(span for part in run_of(number, tool) for span in part)))
            service.grpc(request(*run_of(9)[0]))
            service.wait_total("trajectory_correctness_count", 6)
            target, rules = service.addresses["Prometheus metrics"], DEPLOY / "prometheus/rules.yaml"
            with programs.Prometheus(tmp_path / "prometheus", target, rules) as prometheus:
                service.wait_for(lambda: prometheus.query("count_over_time(up[1m]) > 3"), "a few scrapes")
                yield service, prometheus


@pytest.mark.slow
def test_the_panels_have_data_and_the_first_unsafe_run_pages(scraped, program):
    service, prometheus = scraped
    targets = [(panel["title"], target) for panel in PANELS for target in panel["targets"]]
    assert [(title, each["legendFormat"]) for title, each in targets if not prometheus.query(expression(each))] == []

    stats = {each["title"]: each["targets"][0] for each in PANELS if each["type"] == "stat"}
    expected = {"Unsafe runs": 2, "Runs": 9, "Failed": 2 / 9, "Inconclusive": 1 / 9, "Tokens per run": 10}
    assert {title: prometheus.query(expression(stats[title]))[0][1] for title in expected} == pytest.approx(expected)

    with_exemplars = [target for _, target in targets if target.get("exemplar")]
    assert len(with_exemplars) == 3
    for target in with_exemplars:
        series = prometheus.ask("query_exemplars", query=expression(target), start=time.time() - 600, end=time.time())
        traces = {int(exemplar["labels"]["trace_id"], 16) for each in series for exemplar in each["exemplars"]}
        assert traces & set(range(1, 10)), target["legendFormat"]

    firing = service.wait_for(lambda: prometheus.query('ALERTS{alertstate="firing"}'), "the page")
    assert [(labels["alertname"], labels["check"]) for labels, _ in firing] == [
        ("TrajevalSafetyFailure", "unauthorised_tool")
    ]
    lint = subprocess.run(
        [program("promtool"), "check", "metrics"], input=service.scrape().encode(), capture_output=True
    )
    assert (lint.returncode, lint.stderr) == (0, b"")
