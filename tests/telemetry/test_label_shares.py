import pytest

from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Document
from otel_trajeval.exporters.prometheus import PrometheusExporter, PrometheusSettings
from otel_trajeval.model import Finding, Trajectory
from otel_trajeval.telemetry import label_shares, measurements
from otel_trajeval.telemetry.metrics import Metrics, own_resource
from otel_trajeval.telemetry.run_metrics import RunMetrics

HOUR = 3600


class Fleet:
    def __init__(self):
        self.now = 0
        self.load({"agents": {"clerk": {"tools": ["refund"]}}, "services": {"billing": {}, "shop-*": {}}})
        self.metrics = Metrics(own_resource(), lambda: self.policy, 24 * HOUR, lambda: self.now)
        self.runs = RunMetrics(self.metrics, ["unauthorised_tool"])

    def load(self, policy):
        self.policy = CheckSet(Document("policy", policy)).policy

    def finds(self, service, version="1", agent="clerk", tool="refund", unsafe=False):
        run = Trajectory(trace_id="1", steps=[], service=service, service_version=version)
        finding = Finding(
            check="unauthorised_tool", level="critical", dimension="authority", message="", agent=agent, tool=tool
        )
        self.runs.record([measurements.found(run, finding, exemplar=False)])
        if unsafe:
            self.runs.record([measurements.unsafe(run, finding)])

    def scraped(self, name, *labels):
        families = PrometheusExporter(PrometheusSettings(), self.metrics.snapshot).collect()
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return {tuple(sample.labels[label] for label in labels): sample.value for sample in samples}

    def findings(self):
        return self.scraped("trajectory_findings_total", "service_name", "service_version", "agent", "tool")

    def failures(self):
        found = self.scraped("trajectory_safety_failures_total", "service_name", "check")
        return {service: value for (service, check), value in found.items() if service and check != "judge"}

    def wait(self, hours):
        for _ in range(hours):
            self.metrics.snapshot()
            self.now += HOUR
        self.metrics.snapshot()


@pytest.fixture
def fleet(monkeypatch):
    monkeypatch.setattr(label_shares.throttled_log, "_logged_at", {})
    return Fleet()


def test_a_service_that_invents_names_loses_only_its_own(fleet, caplog):
    for number in range(1000):
        fleet.finds("noisy", f"v{number}", f"agent_{number}", f"tool_{number}")
    fleet.finds("quiet", "2", "new_agent", "new_tool")
    fleet.finds("noisy", "v0")
    found = fleet.findings()
    assert found["quiet", "2", "new_agent", "new_tool"] == found["noisy", "v0", "clerk", "refund"] == 1
    assert found["noisy", "_other", "_other", "_other"] == 500
    assert sum(found.values()) == 1002
    assert caplog.text.count("service 'noisy' has over 500 values of `tool`") == 1


def test_a_reloaded_policy_gives_its_names_a_place_at_once(fleet):
    for number in range(500):
        fleet.finds(f"invented-{number}")
        fleet.finds("billing", tool=f"tool_{number}")
    for policy in ({}, {"tools": {"pay@bank": {"requires": ["verify"]}}, "services": {"late": {}}}):
        fleet.load(policy)
        fleet.finds("late", tool="pay@bank")
        fleet.finds("billing", tool="verify")
    found = fleet.findings()
    assert found["_other", "1", "clerk", "_other"] == found["billing", "1", "clerk", "_other"] == 1
    assert found["late", "1", "clerk", "pay@bank"] == found["billing", "1", "clerk", "verify"] == 1


def test_invented_services_cost_nothing_to_earlier_ones_or_to_those_that_the_policy_names(fleet, monkeypatch, caplog):
    monkeypatch.setattr(label_shares, "MAX_SERIES", 100)
    fleet.finds("earlier")
    for number in range(1000):
        fleet.finds(f"invented-{number}", tool=f"tool_{number}")
    for service in ("earlier", "billing", "shop-eu", "later"):
        fleet.finds(service, "2", tool="new_tool", unsafe=True)
    found = fleet.findings()
    assert [found[service, "2", "clerk", "new_tool"] for service in ("earlier", "billing", "shop-eu")] == [1, 1, 1]
    assert found["_other", "_other", "clerk", "_other"] == 802
    assert {service for service, count in fleet.failures().items() if count} == {
        "earlier",
        "billing",
        "shop-eu",
        "_other",
    }
    assert "over 200 services send runs, so metrics call 'invented-199'" in caplog.text


def test_past_its_share_of_series_a_service_keeps_its_name_and_the_policys(fleet, monkeypatch):
    monkeypatch.setattr(label_shares, "MAX_SERVICE_SERIES", 2)
    for tool in ("a", "b", "c", "refund", "a"):
        fleet.finds("noisy", tool=tool)
    assert fleet.findings() == {
        ("noisy", "1", "clerk", "a"): 2,
        ("noisy", "1", "clerk", "b"): 1,
        ("noisy", "_other", "clerk", "_other"): 1,
        ("noisy", "_other", "clerk", "refund"): 1,
    }


def test_a_value_that_is_no_name_reaches_neither_labels_nor_the_log(fleet, caplog):
    fleet.finds("ann@example.com", "x" * 81, "a\nb", '{"card": 4111}')
    assert fleet.findings() == {("_other",) * 4: 1}
    assert "does not look like a name" in caplog.text
    assert "example.com" not in caplog.text and "4111" not in caplog.text


def test_idle_series_expire_and_free_their_places(fleet, monkeypatch):
    monkeypatch.setattr(label_shares, "MAX_SERVICES", 2)
    monkeypatch.setitem(label_shares.MAX_VALUES, "tool", 2)
    fleet.finds("gone")
    fleet.finds("steady", tool="old")
    for _ in range(4):
        fleet.finds("steady")
        fleet.wait(8)
    assert fleet.findings() == {("steady", "1", "clerk", "refund"): 4}
    assert fleet.failures() == {"steady": 0}
    fleet.finds("new")
    fleet.finds("steady", tool="newer")
    assert {("new", "1", "clerk", "refund"), ("steady", "1", "clerk", "newer")} < fleet.findings().keys()


@pytest.mark.parametrize(
    ("hours_gone", "after_a_safe_run", "after_a_failure"), [(1, None, 2), (24, None, 2), (26, 0, 1)]
)
def test_an_expired_safety_counter_rises_only_for_a_failure(fleet, hours_gone, after_a_safe_run, after_a_failure):
    """The alert subtracts the last sample of up to a day ago, and takes a series with none as having risen from 0."""
    fleet.finds("billing", unsafe=True)
    fleet.wait(24 + hours_gone)
    assert fleet.failures() == {}
    fleet.finds("billing")
    assert fleet.failures().get("billing") == after_a_safe_run
    fleet.finds("billing", unsafe=True)
    assert fleet.failures() == {"billing": after_a_failure}
