"""Whatever happens to trajeval, the pipelines of a Collector that has one of our snippets do not notice."""

import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import grpc
import pytest

from tests.deploy.image import DEPLOY
from tests.exporters.backends import GrpcBackend
from tests.services import programs
from tests.support.service import EXPORT_TRACES
from tests.support.spans import log_record, logs_request, request, span

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

SNIPPETS = {path.stem: path for path in [*DEPLOY.glob("collector/*.yaml"), *DEPLOY.parent.glob("config/collector-*")]}
del SNIPPETS["receiver"]
EXPORT_LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
OVERFLOW, FAILED = "otelcol_exporter_enqueue_failed_spans", "otelcol_exporter_send_failed_spans"


@contextmanager
def trajeval_that(fault):
    """Gives its address."""
    released = threading.Event()
    replies = {
        "hangs": lambda *_: released.wait(),
        "is slow": lambda *_: released.wait(2),
        "is busy": lambda _, context: context.abort(grpc.StatusCode.UNAVAILABLE, "full"),
        "wants another token": lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "no"),
    }
    with ExitStack() as stack:
        stack.callback(released.set)
        if fault == "is down":
            yield f"127.0.0.1:{programs.free_port()}"
        elif fault == "never greets":
            yield f"127.0.0.1:{stack.enter_context(socket.create_server(('127.0.0.1', 0))).getsockname()[1]}"
        else:
            yield stack.enter_context(GrpcBackend(reply=replies[fault])).address


def their_collector(folder, snippet, backend, trajeval, *additions, **environment):
    pipeline = {"receivers": ["otlp"], "exporters": ["otlp_grpc/theirs"]}
    exporter = {"endpoint": backend.address, "tls": {"insecure": True}, "timeout": "5m", "compression": "none"}
    own = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "${env:COLLECTOR_OTLP}"}}}},
        # With no queue, a request is at their backend when it is acknowledged.
        "exporters": {"otlp_grpc/theirs": exporter | {"sending_queue": {"enabled": False}}},
        "service": {"pipelines": {"traces/theirs": pipeline, "logs/theirs": pipeline}},
    }
    (folder / "own.yaml").write_text(json.dumps(own))
    environment = dict.fromkeys(["TRAJEVAL_ENDPOINT", "REPLICA_1", "REPLICA_2", "KAFKA_BROKER"], trajeval) | environment
    environment |= dict(zip(["TRAJEVAL_HOST", "TRAJEVAL_PORT"], trajeval.split(":"), strict=True))
    environment |= {"TRAJEVAL_TOKEN": "a-token", "COLLECTOR_RESULTS": "127.0.0.1:0"}
    return programs.Collector(folder / "collector", folder / "own.yaml", environment, [SNIPPETS[snippet], *additions])


def send(collector, count, size, method=EXPORT_TRACES):
    """One span or record in each request. Raises at the first error."""
    with grpc.insecure_channel(collector.address) as channel:
        for trace in range(1, count + 1):
            if method == EXPORT_LOGS:
                payload = logs_request(log_record(1, "x" * size, trace=trace))
            else:
                payload = request(span(1, None, "x" * size, trace=trace))
            assert channel.unary_unary(method)(payload, timeout=60) in (b"", b"\n\0")


def wait_for(condition):
    while not condition():
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("snippet", "fault"),
    [
        *((snippet, fault) for snippet in sorted(SNIPPETS) for fault in ("is down", "never greets")),
        *(
            (snippet, fault)
            for snippet in sorted(SNIPPETS.keys() - {"collector-kafka"})
            for fault in ("hangs", "is slow", "is busy", "wants another token")
        ),
    ],
)
def test_their_senders_get_no_error_and_their_backend_one_copy(collector_binary, tmp_path, snippet, fault):
    with (
        GrpcBackend() as backend,
        trajeval_that(fault) as trajeval,
        their_collector(tmp_path, snippet, backend, trajeval, TRAJEVAL_QUEUE_BYTES="20000") as collector,
    ):
        send(collector, 100, 2000)
        send(collector, 100, 2000, EXPORT_LOGS)
        for taken in (backend.taken["trace"], backend.taken["logs"]):
            assert len(taken) == len(set(taken)) == 100
        if fault == "wants another token":
            wait_for(lambda: "Dropping data" in collector.log)
        else:
            wait_for(
                lambda: collector.total(OVERFLOW) + collector.total(FAILED) and "sending queue is full" in collector.log
            )


def test_what_was_queued_reaches_trajeval_and_the_rest_is_counted(collector_binary, tmp_path):
    """With the queue's own size, and more requests than the Collector's default queue holds."""
    count = 1200
    with (
        GrpcBackend() as backend,
        GrpcBackend(reply=lambda _, context: context.abort(grpc.StatusCode.UNAVAILABLE, "full")) as trajeval,
        their_collector(tmp_path, "one-process", backend, trajeval.address) as collector,
    ):
        send(collector, count, 60_000)
        assert len(backend.taken["trace"]) == len(set(backend.taken["trace"])) == count
        assert collector.total("otelcol_exporter_queue_size") <= 64 << 20
        trajeval.reply = lambda *_: None
        wait_for(lambda: len(set(trajeval.taken["trace"])) + collector.total(OVERFLOW) == count)
        assert 0 < collector.total(OVERFLOW) < 100


def test_a_replica_that_is_down_does_not_hold_up_the_other(collector_binary, tmp_path):
    with GrpcBackend() as backend, GrpcBackend() as working, trajeval_that("is down") as down:
        environment = {"REPLICA_2": working.address, "TRAJEVAL_QUEUE_BYTES": "100000"}
        with their_collector(tmp_path, "collector-load-balancing", backend, down, **environment) as collector:
            send(collector, 300, 2000)
            wait_for(lambda: collector.total(FAILED) > 20)
            before = len(working.taken["trace"])
            send(collector, 50, 2000)
            wait_for(lambda: len(working.taken["trace"]) > before)


def test_without_the_batch_processor_their_senders_would_get_errors(collector_binary, tmp_path):
    (tmp_path / "without.yaml").write_text("service: {pipelines: {traces/trajeval: {processors: []}}}")
    with (
        GrpcBackend() as backend,
        trajeval_that("is down") as trajeval,
        their_collector(
            tmp_path, "one-process", backend, trajeval, tmp_path / "without.yaml", TRAJEVAL_QUEUE_BYTES="20000"
        ) as collector,
        pytest.raises(grpc.RpcError, match="sending queue is full"),
    ):
        send(collector, 100, 2000)
