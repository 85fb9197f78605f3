import math

import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE

from otel_trajeval.telemetry import instruments
from otel_trajeval.telemetry.metric_names import Spec
from otel_trajeval.telemetry.metrics import Metrics, own_resource

COUNTER = Spec("calls", "counter", ("tool",), "Calls.")
GAUGE = Spec("depth", "gauge", ("tool",), "Depth.")
HISTOGRAM = Spec("score", "histogram", ("tool",), "Scores.", buckets=(1, 3))


@pytest.fixture
def metrics():
    return Metrics(own_resource())


def collected(metrics):
    [resource] = metrics.snapshot().resource_metrics
    found = [metric for scope in resource.scope_metrics for metric in scope.metrics]
    return {metric.name: getattr(metric, metric.WhichOneof("data")) for metric in found}


def values(data):
    label = lambda pair: pair.value.string_value or (pair.key, pair.value.bool_value)  # noqa: E731
    return {label(*point.attributes): getattr(point, point.WhichOneof("value")) for point in data.data_points}


def test_a_counter_adds_what_was_counted_to_what_its_sources_report(metrics):
    metrics.count(COUNTER, "a", 2)
    metrics.count(COUNTER, ("b",), 0)
    metrics.observe(COUNTER, lambda: {"a": 3, "c": 0.5})
    metrics.observe(COUNTER, lambda: {("a",): 4})
    first, second = collected(metrics)["calls"], collected(metrics)["calls"]
    assert values(first) == values(second) == {"a": 9, "b": 0, "c": 0.5}
    assert (first.is_monotonic, first.aggregation_temporality) == (True, AGGREGATION_TEMPORALITY_CUMULATIVE)
    for before, after in zip(first.data_points, second.data_points, strict=True):
        assert 0 < after.start_time_unix_nano == before.start_time_unix_nano <= before.time_unix_nano


def test_a_gauge_shows_only_the_finite_values_that_are_reported_now(metrics):
    depths = {"a": 1, "b": math.nan}
    metrics.observe(GAUGE, lambda: depths)
    assert values(collected(metrics)["depth"]) == {"a": 1}
    depths = {"b": 2}
    assert values(collected(metrics)["depth"]) == {"b": 2}
    depths = {}
    assert collected(metrics) == {}


def test_a_histogram_counts_a_value_on_a_bound_in_the_bucket_below(metrics):
    for value in (3, 1, 2, 7):
        metrics.histogram(HISTOGRAM).record("a", value)
    [point] = collected(metrics)["score"].data_points
    assert (point.bucket_counts, point.explicit_bounds) == ([1, 2, 1], [1, 3])
    assert (point.count, point.sum, point.min, point.max) == (4, 13, 1, 7)


def test_every_collection_shows_the_latest_exemplars(metrics):
    def traces():
        [point] = collected(metrics)["score"].data_points
        return [(exemplar.as_int, int.from_bytes(exemplar.trace_id)) for exemplar in point.exemplars]

    for value, trace in ((5, "1"), (1, "2"), (4, "3")):
        metrics.histogram(HISTOGRAM).record("a", value, (trace, "1"))
    assert traces() == [(1, 2), (4, 3)]
    metrics.histogram(HISTOGRAM).record("a", 1)
    assert traces() == [(1, 2), (4, 3)]
    metrics.histogram(HISTOGRAM).record("a", 2, ("4", "1"))
    assert traces() == [(2, 4)]


def test_series_past_the_limit_share_one_and_nothing_is_lost(metrics, monkeypatch):
    monkeypatch.setattr(instruments, "MAX_SERIES", 2)
    for tool in "abcda":
        metrics.count(COUNTER, tool)
    metrics.observe(COUNTER, lambda: {"e": 5})
    assert values(collected(metrics)["calls"]) == {"a": 2, "b": 1, ("otel.metric.overflow", True): 7}


def test_a_broken_source_costs_only_its_own_metric(metrics, caplog):
    metrics.observe(GAUGE, lambda: 1 / 0)
    metrics.count(COUNTER, "a")
    assert collected(metrics).keys() == {"calls"}
    assert "could not collect depth" in caplog.text


def test_the_switch_that_silences_the_sdk_does_not_silence_the_product(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    metrics = Metrics(own_resource())
    metrics.count(COUNTER, "a")
    assert values(collected(metrics)["calls"]) == {"a": 1}
