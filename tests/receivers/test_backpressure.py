"""A gRPC receiver whose intake has stalled, in a process of its own so that the senders' memory is not counted."""

import asyncio
import multiprocessing
import time
from concurrent.futures import Future

import grpc
import psutil

from otel_trajeval.documents import Endpoint
from otel_trajeval.receivers.otlp_grpc import GrpcReceiver, GrpcSettings
from tests.support.service import EXPORT_TRACES
from tests.support.spans import request, tool

MIB = 1 << 20


class GatedIntake:
    def __init__(self, gate):
        self._gate = gate

    def submit(self, batch):
        self._gate.wait()
        (done := Future()).set_result(None)
        return done


def receive(gate, pipe):
    receiver = GrpcReceiver(GrpcSettings(endpoint=Endpoint("127.0.0.1:0")), GatedIntake(gate))
    pipe.send(asyncio.run(receiver.start()).split()[-1])
    pipe.recv()


def test_requests_that_wait_their_turn_stay_with_their_senders():
    context = multiprocessing.get_context("spawn")
    gate, (ours, theirs) = context.Event(), context.Pipe()
    (child := context.Process(target=receive, args=(gate, theirs))).start()
    payload, memory = request(tool(1, None, "look", {}, "x" * MIB)), psutil.Process(child.pid).memory_info
    try:
        assert ours.poll(30)
        with grpc.insecure_channel(ours.recv()) as channel:
            export = channel.unary_unary(EXPORT_TRACES)
            gate.set()
            for _ in range(200):  # a busy connection is one whose window gRPC would widen
                export(payload, timeout=30)
            gate.clear()
            before, waiting = memory().rss, [export.future(payload, timeout=60) for _ in range(400)]
            time.sleep(1.5)
            grown = memory().rss - before
            gate.set()
            assert [call.code() for call in waiting] == [grpc.StatusCode.OK] * 400
    finally:
        child.kill()
        child.join()
    assert grown / MIB < 200
