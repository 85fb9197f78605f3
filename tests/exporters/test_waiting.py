"""How long an exporter waits before it tries again."""

import time
from email.utils import formatdate

import grpc
import pytest
from aiohttp import web
from google.rpc import error_details_pb2, status_pb2

from otel_trajeval.documents import Endpoint
from otel_trajeval.exporters.exporter import ExportFailed, RetrySettings
from otel_trajeval.network import serve_http
from otel_trajeval.service.outbox import items_for, push_metrics
from tests.exporters.backends import GrpcBackend, empty_outbox, events, exporter
from tests.support.servers import ScriptedServer
from tests.support.service import Rig

Code = grpc.StatusCode
NOON = "Sun, 06 Nov 1994 12:00:00 GMT"


def retry_info(seconds):
    return error_details_pb2.RetryInfo(retry_delay={"seconds": int(seconds), "nanos": int(seconds % 1 * 1e9)})


def in_status(detail, message=""):
    status = status_pb2.Status(message=message)
    status.details.add().Pack(detail)
    return [("grpc-status-details-bin", status.SerializeToString())]


def refusing(code, trailers):
    def reply(_, context):
        context.set_trailing_metadata(trailers)
        context.abort(code, "no")

    return reply


async def failure_of(folder, name, settings):
    async with exporter(folder, name, settings) as sending:
        with pytest.raises(ExportFailed) as failure:
            await sending.send("logs", events(1))
    return failure.value


@pytest.mark.parametrize(
    ("code", "trailers", "expected"),
    [
        (Code.UNAVAILABLE, in_status(retry_info(7.5)), (True, 7.5, None)),
        (Code.UNAVAILABLE, [("grpc-status-details-bin", b"\xff")], (True, 0, None)),
        (Code.RESOURCE_EXHAUSTED, in_status(retry_info(0)), (True, 0, None)),
        (Code.RESOURCE_EXHAUSTED, [("google.rpc.retryinfo-bin", retry_info(3).SerializeToString())], (True, 3, None)),
        (Code.RESOURCE_EXHAUSTED, in_status(error_details_pb2.Help(), "no RetryInfo"), (False, 0, "size")),
        (Code.INVALID_ARGUMENT, in_status(retry_info(3)), (False, 0, "content")),
        (Code.UNAUTHENTICATED, [], (False, 0, None)),
    ],
)
async def test_retry_info(tmp_path, code, trailers, expected):
    with GrpcBackend(reply=refusing(code, trailers)) as backend:
        failure = await failure_of(tmp_path, "otlp_grpc", backend.settings)
    assert (failure.retryable, failure.retry_after, failure.fault) == expected


@pytest.mark.parametrize(
    ("retry_after", "date", "seconds"),
    [
        ("12", NOON, 12),
        ("Sun, 06 Nov 1994 12:00:40 GMT", NOON, 40),
        ("Sunday, 06-Nov-94 12:00:40 GMT", NOON, 40),
        ("Sun Nov  6 12:00:40 1994", NOON, 40),
        ("Sun, 06 Nov 1994 11:00:00 GMT", NOON, 0),
        (None, "unreadable", pytest.approx(1000, abs=100)),
        ("soon", NOON, 0),
        ("-5", NOON, 0),
    ],
)
async def test_retry_after(tmp_path, retry_after, date, seconds):
    async def refuse(_):
        wait = retry_after or formatdate(time.time() + 1000, usegmt=True)
        return web.Response(status=429, headers={"Retry-After": wait, "Date": date})

    application = web.Application()
    application.router.add_post("/v1/logs", refuse)
    runner, address = await serve_http(application, Endpoint("127.0.0.1:0"))
    failure = await failure_of(tmp_path, "otlp_http", {"endpoint": f"http://{address}"})
    await runner.cleanup()
    assert (failure.retryable, failure.retry_after) == (True, seconds)


@pytest.mark.parametrize(("asked", "least", "most"), [(0, 5, 15), (100, 100, 125), (float("inf"), 300, 375)])
def test_waits_are_spread_and_never_shorter_than_asked(asked, least, most):
    waits = [RetrySettings().wait(10, asked) for _ in range(200)]
    assert least <= min(waits) < (least + most) / 2 < max(waits) <= most
    assert RetrySettings(randomization_factor=0).wait(10, asked) == max(10, min(asked, 300))


async def test_the_outbox_waits_as_long_as_it_is_asked(tmp_path):
    times = []

    def refuse_once(request, context):
        times.append(time.monotonic())
        if len(times) == 1:
            refusing(Code.RESOURCE_EXHAUSTED, in_status(retry_info(0.25)))(request, context)

    with GrpcBackend(reply=refuse_once) as backend:
        settings = backend.settings | {"retry_on_failure": {"initial_interval": "1ms"}}
        rig = Rig(tmp_path, exporters={"otlp_grpc": settings}, routes={"logs": ["otlp_grpc"]})
        rig.state.commit(items_for(rig.config, "logs", events(1, 1)))
        await empty_outbox(rig)
    assert (times[1] - times[0] >= 0.25, backend.taken["logs"]) == (True, [events(1, 1)])


async def test_the_next_push_of_metrics_waits_too(tmp_path):
    metrics = Rig(tmp_path).metrics
    with ScriptedServer(lambda *_: (503, b"", {"Retry-After": "200"})) as backend:
        async with exporter(tmp_path, "otlp_http", {"endpoint": backend.url}) as sending:
            assert await push_metrics("otlp_http", sending, RetrySettings(), metrics) >= 200
