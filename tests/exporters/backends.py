"""Backends on loopback, and the real outbox in front of them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from otel_trajeval.config.loading import load_config
from otel_trajeval.service.outbox import export_senders
from otel_trajeval.service.runtime import cancel
from tests.support.service import write_config


class GrpcBackend(grpc.GenericRpcHandler):
    """gRPC's own server, which enforces the limit. `reply(request, context)` may abort."""

    def __init__(self, limit=4 << 20, reply=lambda *_: None):
        self.reply, self.taken = reply, {"logs": [], "trace": [], "metrics": []}
        self._server = grpc.server(ThreadPoolExecutor(4), [self], options=[("grpc.max_receive_message_length", limit)])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self.settings = {"endpoint": f"http://{self.address}", "timeout": "60s"}
        self._server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def service(self, details):
        def export(request, context):
            self.reply(request, context)
            self.taken[details.method.split(".")[3]].append(request)
            return b""

        return grpc.unary_unary_rpc_method_handler(export)


def events(*sizes):
    """Each is named by its place."""
    records = [{"event_name": str(place), "body": {"string_value": "x" * size}} for place, size in enumerate(sizes)]
    resource = {"attributes": [{"key": "service.name", "value": {"string_value": "trajeval"}}]}
    group = {"resource": resource, "scope_logs": [{"scope": {"name": "own"}, "log_records": records}]}
    return ExportLogsServiceRequest(resource_logs=[group]).SerializeToString()


def records_in(requests):
    groups = ExportLogsServiceRequest.FromString(b"".join(requests)).resource_logs
    return [record for group in groups for scope in group.scope_logs for record in scope.log_records]


def places_in(requests):
    return [int(record.event_name) for record in records_in(requests)]


@asynccontextmanager
async def exporter(folder, name, settings):
    path = write_config(folder, exporters={name: settings}, routes={"logs": [name]})
    built = load_config(path).exporters[name].build()
    try:
        yield built
    finally:
        await built.close()


async def empty_outbox(rig, until=None):
    """Delivers what waits in a `Rig`."""
    exporters = {name: settings.build() for name, settings in rig.config.exporters.items()}
    tasks = [asyncio.create_task(each.run()) for each in export_senders(rig.config, exporters, rig.state, rig.metrics)]
    until = until or (lambda: not any(channel.count for channel in rig.state.channels.values()))
    try:
        while not until():
            for ended in (await asyncio.wait(tasks, timeout=0.005))[0]:
                ended.result()
    finally:
        await asyncio.gather(*map(cancel, tasks))
        await asyncio.gather(*(each.close() for each in exporters.values()))
