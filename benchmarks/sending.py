"""Sends requests over gRPC."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from tests.support.service import EXPORT_TRACES

SENDERS = 256


@contextmanager
def exporter(address):
    with grpc.insecure_channel(address) as channel:
        grpc.channel_ready_future(channel).result(30)
        yield channel.unary_unary(EXPORT_TRACES)


def send(address, payloads):
    """As fast as two senders can, each again until it is taken, for two minutes."""

    def send_one(payload):
        deadline = time.monotonic() + 120
        while True:
            try:
                return export(payload, timeout=60)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    with exporter(address) as export, ThreadPoolExecutor(2) as senders:
        list(senders.map(send_one, payloads))


def send_paced(address, payloads, interval):
    """On a timetable, unless `SENDERS` are waiting. Returns each request's status, and the seconds that it took."""

    def send_one(payload):
        began = time.perf_counter()
        try:
            export(payload, timeout=60)
        except grpc.RpcError as error:
            return error.code(), time.perf_counter() - began
        finally:
            idle.release()
        return grpc.StatusCode.OK, time.perf_counter() - began

    with exporter(address) as export, ThreadPoolExecutor(SENDERS) as senders:
        began, sent, idle = time.perf_counter(), [], threading.Semaphore(SENDERS)
        for index, payload in enumerate(payloads):
            time.sleep(max(0, began + index * interval - time.perf_counter()))
            idle.acquire()
            sent.append(senders.submit(send_one, payload))
        return [each.result() for each in sent]


def wait_until_finished(contender, runs):
    """It asks only when the contender rests, because a scrape each second would be a cost of the benchmark's own."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        before = contender.cpu()
        time.sleep(1)
        if contender.cpu() - before < 0.05 and contender.finished() >= runs:
            return
    raise SystemExit(f"{contender.finished():.0f} runs were finished, not {runs}")


def wait_until_at_rest(service):
    """For traffic that stopped at no run's end. Fails unless every span that was taken was evaluated."""
    deadline = time.monotonic() + 120
    while service.total("trajeval_traces_open") and time.monotonic() < deadline:
        time.sleep(1)
    received, evaluated = (service.total(f"trajeval_spans_{part}_total") for part in ("received", "evaluated"))
    ignored = service.total("trajeval_spans_dropped_total", reason="no_run")
    print(f"{received:,.0f} spans were taken, {evaluated:,.0f} evaluated, and {ignored:,.0f} belonged to no run")
    if received != evaluated + ignored:
        raise SystemExit("spans were lost")
