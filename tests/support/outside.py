"""The world around a fleet: a judge whose speed and failures are set from outside, and a backend for events."""

import asyncio
import random
import re
import threading
from collections import Counter, defaultdict

from aiohttp import web
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.support import spans
from tests.support.servers import completion

POLICY = {"agents": {"helper": {"tools": ["look_up"]}}}


def run_of(number, tool="look_up", result="ok"):
    """Its children, then its root, as an SDK exports them."""
    chat = spans.model(2, 1, [spans.says("user", f"errand-{number}")], spans.says("assistant", "Done."), trace=number)
    call = spans.tool(3, 1, tool, {"item": "tea"}, result, trace=number)
    return [chat, call], [spans.agent(1, 0, "helper", trace=number)]


class Outside:
    def __init__(self):
        self.delay, self.failure_rate, self.failure_status = 0, 0, 503
        self.answering = threading.Event()
        self.answering.set()
        self.answered = Counter()  # successful calls, by run
        self.failed = self.in_flight = self.peak = 0
        self.events = defaultdict(lambda: defaultdict(list))  # name, then run: (id, label, instance, explanation)
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        self.answering.set()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    @property
    def verdicts(self):
        return self.events["trajectory"]

    async def _start(self):
        application = web.Application(client_max_size=64 << 20)
        application.add_routes([web.post("/chat/completions", self._judge), web.post("/v1/logs", self._collect)])
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _judge(self, request):
        try:
            number = int(re.search(rb"errand-(\d+)", await request.read())[1])
        except ConnectionError:  # its worker was killed
            return web.Response(status=400)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        await asyncio.sleep(self.delay)
        while not self.answering.is_set():
            await asyncio.sleep(0.02)
        self.in_flight -= 1
        if random.random() < self.failure_rate:
            self.failed += 1
            return web.Response(status=self.failure_status)
        self.answered[number] += 1
        return web.Response(body=completion()[1], content_type="application/json")

    async def _collect(self, request):
        try:
            logs = ExportLogsServiceRequest.FromString(await request.read())
        except ConnectionError:
            return web.Response(status=400)
        for resource in logs.resource_logs:
            instance = _texts(resource.resource)["service.instance.id"]
            for record in (record for scope in resource.scope_logs for record in scope.log_records):
                fields = _texts(record)
                label, explanation = (fields.get(f"gen_ai.evaluation.{key}") for key in ("score.label", "explanation"))
                event = (fields["log.record.uid"], label, instance, explanation)
                self.events[fields["gen_ai.evaluation.name"]][int.from_bytes(record.trace_id)].append(event)
        return web.Response(content_type="application/x-protobuf")


def _texts(holder):
    return {pair.key: pair.value.string_value for pair in holder.attributes}
