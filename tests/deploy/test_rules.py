import re
import subprocess

import pytest
import yaml

from otel_trajeval.exporters.prometheus import prometheus_name
from otel_trajeval.telemetry.metric_names import ALL
from tests.deploy.image import DEPLOY, ROOT

FOLDER = DEPLOY / "prometheus"
GROUPS = yaml.safe_load((FOLDER / "rules.yaml").read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"] if "alert" in rule]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check config prometheus.yaml", "test rules rules.test.yaml"])
def test_promtool_accepts(program, command):
    done = subprocess.run([program("promtool"), *command.split()], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_tested_firing_and_not():
    cases = yaml.safe_load((FOLDER / "rules.test.yaml").read_text())["tests"]
    checks = (check for case in cases for check in case["promql_expr_test"])
    tested = {(re.search(r'alertname="(\w+)"', check["expr"])[1], bool(check["exp_samples"])) for check in checks}
    assert tested == {(rule["alert"], fires) for rule in ALERTS for fires in (True, False)}


def test_each_alert_links_to_a_runbook_that_names_it():
    for rule in ALERTS:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        sections = (section.partition("\n") for section in (ROOT / page).read_text().split("\n## "))
        assert rule["alert"] in {title.lower().replace(" ", "-"): text for title, _, text in sections}[anchor]


def test_each_alert_about_an_agent_links_to_its_runs_in_the_console():
    about_agents = [rule["annotations"] for rule in ALERTS if "service_name" in rule["annotations"]["summary"]]
    assert len(about_agents) >= 10
    for annotations in about_agents:
        link = annotations["console_url"]
        assert "service={{ $labels.service_name | urlquery }}" in link
        assert link.count("{{") == link.count("| urlquery }}")


@pytest.mark.parametrize(
    "file", ["prometheus/rules.yaml", *(f"grafana/dashboards/{n}.json" for n in ("quality", "service"))]
)
def test_only_metrics_that_exist_are_read(file):
    endings = {"counter": ["_total"], "gauge": [""], "histogram": ["_sum", "_count", "_bucket"]}
    known = {prometheus_name(spec.name, spec.unit) + ending for spec in ALL for ending in endings[spec.kind]}
    read = set(re.findall(r"(?<![:\w])traje(?:ctory|val)_\w+", (DEPLOY / file).read_text()))
    assert read
    assert read <= known
