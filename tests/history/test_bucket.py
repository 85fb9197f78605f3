"""The real object store."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_trajeval.cli.options import service_settings
from otel_trajeval.history import Filter, History, Unreachable
from otel_trajeval.history.upkeep import FAN_IN, Limits, Upkeep
from tests.support.cli import trajeval
from tests.support.history import remember, run_calling
from tests.support.service import Service, write_config
from tests.support.spans import agent, request, tool, trace_hex

pytestmark = pytest.mark.services


def opened(folder, settings):
    return History(service_settings(write_config(folder, history=settings)).history)


def count(history):
    return history.sql(Filter(), "SELECT count(*) FROM runs")[0][0]


def test_files_are_written_merged_and_removed_and_a_damaged_one_is_skipped(tmp_path, object_store):
    history = opened(tmp_path, object_store.history())
    for number in range(FAN_IN + 1):
        remember(history, [run_calling(number, "a")])
    damaged = history.files("runs")[0]
    history.objects.put(damaged.name, b"?" * damaged.size)
    assert (count(history), [*history.damaged]) == (FAN_IN, [damaged.name])
    for later in (0, 3600):
        Upkeep(history, [Limits(("runs",), 86400, 1 << 30)], clock=lambda later=later: time.time() + later).run()
        assert (count(history), len(history.files("runs"))) == (FAN_IN, 1)
    assert len(history.objects.list("v1/runs")) == 2


def test_one_of_many_gets_a_lease(tmp_path, object_store):
    objects = opened(tmp_path, object_store.history()).objects
    for _ in ("a new one", "one that has ended"):
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(lambda owner: objects.lease("some/lease", str(owner), 600), range(8)))
        assert sum(won) == 1
        assert objects.lease("some/lease", str(won.index(True)), 0)


def test_wrong_keys_and_a_missing_bucket_are_named_without_the_keys(tmp_path, object_store):
    settings = object_store.history()
    wrong = settings | {"s3": settings["s3"] | {"secret_access_key": "wrong-key"}}
    with pytest.raises(Unreachable, match=r"s3://runs/\w+: the store answered SignatureDoesNotMatch$"):
        count(opened(tmp_path, wrong))
    with pytest.raises(Unreachable, match="NoSuchBucket"):
        count(opened(tmp_path, settings | {"location": "s3://absent"}))


def test_a_dead_bucket_and_a_crash_lose_no_row_and_any_replica_shows_the_run(tmp_path, object_store):
    def runs(numbers):
        spans = [(agent(1, None, "faq_agent", trace=n), tool(2, 1, "get_order", {}, trace=n)) for n in numbers]
        return b"".join(request(*each) for each in spans)

    settings = object_store.history() | {"flush_interval": "0s"}
    (other := tmp_path / "other").mkdir()
    history = opened(other, settings)
    with Service(tmp_path, history=settings, health=True) as service:
        service.grpc(runs(range(1, 11)))
        service.wait_for(lambda: count(history) == 10, "the rows")
        object_store.kill()
        service.grpc(runs(range(11, 21)))
        service.wait_for(lambda: len(service.events("unauthorised_tool")) == 20, "the events")
        service.wait_for(lambda: service.health("/readyz") == 503, "the outage to show")
        assert (service.health("/readyz/intake"), service.total("trajeval_history_up")) == (200, 0)
        assert trajeval("show", "--config", tmp_path / "config.yaml", "--trace", trace_hex(20)).status == 0
        refused = trajeval("show", "--config", other / "config.yaml", "--trace", trace_hex(20))
        assert refused.status == 2 and "cannot use the history in s3://runs/" in refused.errors
        service.kill()
    object_store.start()
    with Service(tmp_path, history=settings, health=True) as service:
        service.wait_for(lambda: service.total("trajeval_outbox_sent_total", channel="history:runs"), "the rest")
        service.wait_for(lambda: service.health("/readyz") == 200, "the outage to end")
    assert count(history) == 20
    assert "unauthorised_tool" in trajeval("show", "--config", other / "config.yaml", "--trace", trace_hex(20)).output
