"""Looks for changes while this process holds the fleet's lease, and exports those that stand whoever found them."""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import msgspec

from otel_trajeval.changes.state import Notice, State, read_state, write_state
from otel_trajeval.documents import Document
from otel_trajeval.history import History
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.model.content import printable
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.runtime import Runtime
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog

log = logging.getLogger(__name__)
throttled_log = ThrottledLog(__name__)

_LEASE = "changes/lease"
_POLL = 20  # seconds between reads of the state, and between renewals of the lease
_MIN_LEASE, _TIMEOUT = 5, 1800
_BUSY_SHARE, _CHEAP = 0.05, 15  # looks of more CPU-seconds than the second are spaced out to take that share of a core


def start_change_detector(runtime: Runtime) -> None:
    settings = runtime.config.processor
    if settings.changes.enabled and settings.history.enabled:
        detector = ChangeDetector(runtime)
        runtime.stack.callback(detector.stop)


class ChangeDetector:
    """On a daemon thread, so that a bucket that hangs holds up nothing. The work itself is in a child process."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._settings = runtime, runtime.config.processor
        self._history, self._owner = History(self._settings.history), os.urandom(8).hex()
        self._objects = self._history.objects
        self._seen = hash(())  # of the files that the last look read
        self._poll = min(self._settings.changes.interval, _POLL)
        self._events = runtime.new_events()
        self._state, self._unsent = State(), list[OutboxItem]()
        self._next_look = time.monotonic() + self._settings.changes.interval
        self._is_leading = False
        self._stopping = threading.Event()
        runtime.metrics.observe(names.CHANGES, self._standing)
        for result in ("ok", "error"):
            runtime.metrics.count(names.CHANGE_LOOKS, result, 0)
        self._thread = threading.Thread(target=self._run, name="changes", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(1)

    def _standing(self) -> dict[tuple[str, ...], int]:
        standing = (notice for notice in self._state.notices if notice.stands(time.time()))
        return {(one.service or "", one.version or "", one.change.kind, one.tool or ""): 1 for one in standing}

    def _run(self) -> None:
        while True:
            try:
                self._step()
            except Exception as error:  # whatever it was, the next look starts from the stored state
                self._runtime.metrics.count(names.CHANGE_LOOKS, "error")
                cause = str(error) if isinstance(error, InputError) else repr(error)
                throttled_log.warning("cannot look for changes: %s; will retry", cause)
            if self._stopping.wait(self._poll):
                break
        if self._is_leading:
            with suppress(InputError):
                self._objects.lease(_LEASE, self._owner, 0)

    def _step(self) -> None:
        self._post()
        may_look = time.monotonic() >= self._next_look
        is_leading = (may_look or self._is_leading) and self._lead()
        old = self._state = read_state(self._objects)
        interval = self._settings.changes.interval
        # A time in the future is another replica's wrong clock, and must not stop the looks.
        if not (is_leading and may_look) or 0 <= time.time() - old.looked < interval - self._poll / 2:
            return
        began, seconds = time.monotonic(), 0.0
        try:
            stored = hash(tuple(self._history.files("runs")))
            if stored == self._seen:  # an idle service starts no process
                self._runtime.metrics.count(names.CHANGE_LOOKS, "ok")
                return
            new, seconds = self._look(old)
        finally:
            # Its CPU time, since a slow bucket or a busy machine is no reason to look less often.
            pause = seconds / _BUSY_SHARE if seconds > _CHEAP else 0
            self._next_look = began + max(interval - self._poll / 2, pause)
        # If this process stalled, another may have looked meanwhile and announced the same.
        if new is None or not self._lead() or read_state(self._objects).looked != old.looked:
            return
        write_state(self._objects, new)
        known = {notice.id for notice in old.notices}
        for notice in new.notices:
            if notice.id not in known:
                self._announce(notice)
        self._state, self._seen = new, stored
        self._runtime.metrics.count(names.CHANGE_LOOKS, "ok")
        self._post()

    def _lead(self) -> bool:
        self._is_leading = self._objects.lease(_LEASE, self._owner, max(3 * self._poll, _MIN_LEASE))
        return self._is_leading

    def _look(self, state: State) -> tuple[State | None, float]:
        """With its CPU-seconds. None if the service stopped or lost the lease."""
        policy = self._runtime.config.evaluator.policy.document
        job = pickle.dumps((self._settings.history, Document(policy.source, policy.data), state))
        command, pipe = [sys.executable, "-P", "-m", "otel_trajeval.changes.looking"], subprocess.PIPE
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        environment["TMPDIR"] = str(self._runtime.storage / "scratch")  # a container may have no other to write to
        # In a group of its own, so that Ctrl-C stops the service and is not a failed look.
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, process_group=0) as child:
            # Another thread talks to the child, so that this one can renew the lease.
            with ThreadPoolExecutor(1) as pool:
                talk = pool.submit(child.communicate, job, _TIMEOUT)
                try:
                    if not self._lead_until(talk):
                        return None, 0
                finally:
                    child.kill()
            output, errors = talk.result()
        if child.returncode:
            lines = errors.decode(errors="replace").strip().splitlines()
            raise InputError(printable(lines[-1][:500]) if lines else f"its process exited with {child.returncode}")
        return msgspec.json.decode(output, type=tuple[State, float])

    def _lead_until(self, talk: Future[tuple[bytes, bytes]]) -> bool:
        renewed = time.monotonic()
        while not wait([talk], 0.2).done:
            if self._stopping.is_set():
                return False
            if time.monotonic() - renewed >= self._poll:
                renewed = time.monotonic()
                if not self._lead():
                    return False
        return True

    def _announce(self, notice: Notice) -> None:
        change = notice.change
        log.info("%s changed: %s", printable(notice.service or "a service with no name"), printable(change.message))
        if self._events is None:
            return
        example = next(iter(change.examples), "0")
        run = Trajectory(trace_id=example, service=notice.service, service_version=notice.version, steps=[])
        details = {
            "log.record.uid": notice.id,
            "gen_ai.evaluation.score.label": change.kind,
            "gen_ai.evaluation.explanation": change.message,
            "gen_ai.tool.name": notice.tool,
            "deployment.environment.name": notice.environment,
            "trajeval.change.basis": notice.basis,
            "trajeval.change.previous_version": notice.previous_version,
            "trajeval.change.before": change.before,
            "trajeval.change.after": change.after,
            "trajeval.change.mix": change.mix,
            "trajeval.change.tools": change.tools or None,
            "trajeval.change.related": change.related or None,
            "trajeval.change.examples": change.examples or None,
        }
        self._events.changed(run, details)
        self._unsent += items_for(self._runtime.config, "logs", self._events.take())

    def _post(self) -> None:
        if self._unsent:
            self._runtime.state.commit(self._unsent)
            self._unsent = []
