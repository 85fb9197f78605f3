"""The plain read that the service's CPU is measured in."""

import itertools
import threading
import time
from contextlib import contextmanager

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.service.tuning import tune_interpreter

OUR_TURN, THEIR_TURN = 0.1, 0.3  # seconds


def plain_read(payload):
    """The least that any Python program does with spans: parse them, and make a dict of each one's attributes."""
    spans = 0
    for resource in ExportTraceServiceRequest.FromString(payload).resource_spans:
        for scope in resource.scope_spans:
            spans += len(scope.spans)
            for span in scope.spans:
                _ = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}
    return spans


class Yardstick:
    """A shared machine's speed changes twofold within seconds, so the plain read and the service take short turns."""

    def __init__(self, payloads):
        tune_interpreter()  # the read gets the service's allocator settings too
        self._payloads = itertools.cycle(payloads)
        self._spans = self._seconds = 0

    @property
    def spans_a_second(self):
        return self._spans / self._seconds

    @contextmanager
    def beside(self, contender):
        done = threading.Event()
        turns = threading.Thread(target=self._take_turns, args=(contender, done))
        turns.start()
        try:
            yield self
        finally:
            done.set()
            turns.join()

    def _take_turns(self, contender, done):
        before = contender.cpu()
        while not done.wait(THEIR_TURN):
            was_busy, before = contender.cpu() - before > THEIR_TURN / 10, contender.cpu()
            if was_busy:
                contender.process.suspend()
                try:
                    self._read()
                finally:
                    contender.process.resume()

    def _read(self):
        began = time.thread_time()
        while (spent := time.thread_time() - began) < OUR_TURN:
            self._spans += plain_read(next(self._payloads))
        self._seconds += spent
