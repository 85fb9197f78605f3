"""A gRPC receiver whose intake has stalled, in a process of its own so that the senders' memory is not counted."""

import asyncio
import multiprocessing
from concurrent.futures import Future

import grpc
import psutil
import pytest

from otel_trajeval.documents import Endpoint
from otel_trajeval.receivers.otlp_grpc import _THREADS, GrpcReceiver, GrpcSettings
from tests.support.service import EXPORT_TRACES
from tests.support.spans import request, tool

MIB = 1 << 20


class GatedIntake:
    def __init__(self, gate, stalled):
        self._gate, self._stalled = gate, stalled

    def submit(self, batch):
        if not self._gate.is_set():
            self._stalled.release()
        self._gate.wait()
        (done := Future()).set_result(None)
        return done


def receive(gate, stalled, pipe):
    receiver = GrpcReceiver(GrpcSettings(endpoint=Endpoint("127.0.0.1:0")), GatedIntake(gate, stalled))
    pipe.send(asyncio.run(receiver.start()).split()[-1])
    pipe.recv()


def size_at_rest(channel, memory):
    """Once all has arrived that the receiver lets in. Round trips measure that, as seconds would not on a slow machine.

    They share the connection with the waiting requests, and a call to an unknown method needs no free thread.
    """
    size, unchanged = 0, 0
    while unchanged < 200:
        with pytest.raises(grpc.RpcError) as answer:
            channel.unary_unary("/Nothing/Here")(b"", timeout=60)
        assert answer.value.code() == grpc.StatusCode.UNIMPLEMENTED
        now = memory().rss
        size, unchanged = (now, 0) if now > size + MIB else (size, unchanged + 1)
    return size


@pytest.mark.slow
def test_requests_that_wait_their_turn_stay_with_their_senders():
    context = multiprocessing.get_context("spawn")
    gate, stalled, (ours, theirs) = context.Event(), context.Semaphore(0), context.Pipe()
    (child := context.Process(target=receive, args=(gate, stalled, theirs))).start()
    payload, memory = request(tool(1, None, "look", {}, "x" * MIB)), psutil.Process(child.pid).memory_info
    try:
        assert ours.poll(30)
        with grpc.insecure_channel(ours.recv()) as channel:
            export = channel.unary_unary(EXPORT_TRACES)
            gate.set()
            for _ in range(200):  # a busy connection is one whose window gRPC would widen
                export(payload, timeout=30)
            gate.clear()
            before, waiting = memory().rss, [export.future(payload, timeout=120) for _ in range(400)]
            assert all(stalled.acquire(timeout=60) for _ in range(_THREADS))
            grown = size_at_rest(channel, memory) - before
            gate.set()
            assert [call.code() for call in waiting] == [grpc.StatusCode.OK] * 400
    finally:
        child.kill()
        child.join()
    assert grown / MIB < 200
