"""Judges the runs in the queue, many at once."""

import asyncio
import os
from contextlib import suppress

from msgspec.structs import replace

from otel_trajeval.history import content_of
from otel_trajeval.history.items import content_item, item_of
from otel_trajeval.history.rows import judgement
from otel_trajeval.judges.judge import JudgeError, OverBudget
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.model import Verdict
from otel_trajeval.queues.job import Job, decode_job
from otel_trajeval.queues.queue import Delivery, Leases, Queue, Unavailable
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.retry import PAUSE, retry_forever
from otel_trajeval.service.runtime import Runtime
from otel_trajeval.service.worker.budget import BudgetLimiter
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog

throttled_log = ThrottledLog(__name__)


class Worker:
    def __init__(
        self, runtime: Runtime, queue: Queue, leases: Leases, runner: JudgeRunner, limiter: BudgetLimiter
    ) -> None:
        self._config, self._settings = runtime.config, runtime.config.processor.queue
        self._queue, self._leases, self._runner, self._state = queue, leases, runner, runtime.state
        self._metrics = metrics = runtime.metrics
        self._run_metrics, self._events = runtime.run_metrics, runtime.new_events()
        self._for_history: list[OutboxItem] = []
        self._limiter = limiter
        self._tasks: set[asyncio.Task[None]] = set()
        self._outbox_lock = asyncio.Lock()
        metrics.count(names.DUPLICATES, amount=0)
        metrics.count(names.DEAD_LETTERS, "unreadable", 0)
        metrics.observe(names.JUDGE_IN_FLIGHT, lambda: len(self._tasks))

    async def run(self) -> None:
        """Takes jobs until cancelled. Those in flight go on until `finish`."""
        concurrency = self._config.processor.judging.concurrency
        while True:
            if len(self._tasks) >= concurrency:
                await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
            elif problem := self.outbox_problem():
                throttled_log.warning("judging waits: %s", problem)
                await asyncio.sleep(PAUSE)
            else:
                for delivery in await retry_forever(lambda: self._queue.receive(concurrency - len(self._tasks), 1)):
                    task = asyncio.create_task(self._handle(delivery))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)

    async def finish(self, max_elapsed: float) -> None:
        """Jobs that take longer stay in the queue."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=max_elapsed)
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=PAUSE)

    def outbox_problem(self) -> str | None:
        """Jobs are safe in the queue, and their verdicts would not be in an outbox that overflows."""
        for name, channel in self._state.channels.items():
            if name.startswith("logs:") and (
                channel.size > channel.max_size / 2 or channel.count > channel.max_count / 2
            ):
                return f"events for {name} are piling up"
        return self._state.problem

    async def is_busy(self) -> bool:
        with suppress(Unavailable):
            return bool(self._tasks) or (await self._queue.backlog()).jobs > 0
        return bool(self._tasks)

    async def _handle(self, delivery: Delivery) -> None:
        try:
            job = decode_job(delivery.payload)
        except ValueError as error:
            await self._dead_letter(delivery, "unreadable", str(error))
            return
        key, owner = job.run.trace_id, os.urandom(8).hex()
        # Its holder may have died, so a held job is waited for and never skipped.
        while (claim := await retry_forever(lambda: self._leases.acquire(key, owner, self._settings.lease))) == "held":
            await asyncio.sleep(PAUSE)
        if claim == "done":
            self._metrics.count(names.DUPLICATES)
            await retry_forever(lambda: self._queue.acknowledge(delivery))
            return

        renewal = asyncio.create_task(self._renew(key, owner))
        try:
            await self._judge(job)
        except asyncio.CancelledError:
            # Spares the next worker the wait for this lease to expire.
            renewal.cancel()
            with suppress(Unavailable):
                await self._leases.release(key, owner)
            raise
        except Exception as error:  # one bad job must never stop the worker
            kind = error.kind if isinstance(error, JudgeError) else "internal_error"
            message = str(error) if isinstance(error, JudgeError) else repr(error)
            self._metrics.count(names.JUDGE_ERRORS, kind)
            self._keep(job, replace(job.verdict, judge_error=message))
            if self._events and isinstance(error, JudgeError):
                self._events.judge_failed(job.run, job.verdict, kind, message)
            await self._store_results()
            await self._dead_letter(delivery, kind, message)
        else:
            await retry_forever(lambda: self._leases.complete(key, self._settings.dedupe_window))
            await retry_forever(lambda: self._queue.acknowledge(delivery))
            return
        finally:
            renewal.cancel()
        await retry_forever(lambda: self._leases.release(key, owner))

    async def _judge(self, job: Job) -> None:
        case = self._runner.prepare(job.run, job.verdict)
        job.verdict = case.verdict
        if job.stratum == "uniform":
            self._run_metrics.paired(job.run, case.verdict)
        probability = await self._limiter.admit(job.run.trace_id)
        if probability is None:
            self._metrics.count(names.JUDGE_SKIPPED, "thinned")
            return
        try:
            verdict = await self._runner.judge(case)
        except OverBudget:
            self._metrics.count(names.JUDGE_SKIPPED, "exhausted")
            return
        if job.shortened:
            rationale = f"{verdict.rationale} [The run was shortened to fit the queue.]"
            verdict = replace(verdict, rationale=rationale, shortened=True)
        self._keep(job, verdict)
        if self._events:
            sampled = self._config.processor.sampling.percentage / 100 if job.stratum == "uniform" else 1
            self._events.judged(job.run, verdict, job.stratum, sampled * probability)
        await self._store_results()
        self._run_metrics.judged(job.run, verdict, job.stratum)

    def _keep(self, job: Job, verdict: Verdict) -> None:
        settings = self._config.processor
        if settings.history.enabled and not verdict.judge_error:
            self._for_history.append(item_of("updates", [judgement(verdict)]))
        if settings.history.enabled and settings.recent.enabled:
            content = content_of(job.run, verdict, sampled=job.stratum == "uniform", source="judge")
            self._for_history.append(content_item(content, settings.recent))

    async def _store_results(self) -> None:
        """They are on disk before the job is acknowledged, so a crash can repeat them and never lose them."""
        # Whoever holds the lock writes everyone's, so that one sync serves many jobs.
        async with self._outbox_lock:
            items, self._for_history = self._for_history, []
            if self._events and (request := self._events.take()):
                items += items_for(self._config, "logs", request)
            if items:
                await retry_forever(lambda: asyncio.to_thread(self._state.commit, items))
                await retry_forever(lambda: asyncio.to_thread(self._state.sync))

    async def _renew(self, key: str, owner: str) -> None:
        while True:
            await asyncio.sleep(self._settings.lease / 3)
            with suppress(Unavailable):
                await self._leases.acquire(key, owner, self._settings.lease)

    async def _dead_letter(self, delivery: Delivery, kind: str, message: str) -> None:
        await retry_forever(lambda: self._queue.dead_letter(delivery, f"{kind}: {message}"))
        self._metrics.count(names.DEAD_LETTERS, kind)
        throttled_log.warning("run %s was not judged: %s", delivery.key, message, about=kind)
