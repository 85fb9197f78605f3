"""Wires up the queue and a worker: inside `serve`, or alone as `trajeval worker`."""

import asyncio
import itertools
import logging
import time
from contextlib import AsyncExitStack, ExitStack

from otel_trajeval.backends import opening
from otel_trajeval.config.loading import Config
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.model import InputError
from otel_trajeval.network import ensure_free
from otel_trajeval.queues.queue import Backlog, Leases, Queue, Unavailable
from otel_trajeval.service.runtime import Runtime, cancel, stop_on_signals
from otel_trajeval.service.worker.budget import BudgetLimiter, RetryingCounters
from otel_trajeval.service.worker.consumer import Worker
from otel_trajeval.storage.folder import FolderInUse, claim_folder
from otel_trajeval.telemetry import metric_names as names

log = logging.getLogger(__name__)


def work(config: Config) -> None:
    """Until SIGTERM or SIGINT. Raises `InputError` when it cannot start."""
    if config.processor.queue.kafka is None:
        raise InputError("a worker needs queue.kafka in the trajeval processor; without it, `serve` does the judging")
    for endpoint in config.endpoints:
        ensure_free(endpoint)

    async def run() -> None:
        async with AsyncExitStack() as stack:
            stop = stack.enter_context(stop_on_signals(asyncio.get_running_loop()))
            runtime = Runtime(config, storage, stack, stop)
            worker, receiving = start_worker(runtime, open_queue(runtime), open_leases(runtime))
            await runtime.open_endpoints()
            await runtime.run_until_stopped()
            began, timeout = time.monotonic(), config.processor.shutdown_timeout
            await cancel(receiving)
            await worker.finish(timeout * 0.5)
            await runtime.flush(began + timeout * 0.7)
        log.info("stopped")

    with ExitStack() as claims:
        # The first free folder, so that a restarted worker sends what a dead one left in its outbox.
        for number in itertools.count(1):
            storage = config.processor.storage / f"worker-{number}"
            try:
                claims.enter_context(claim_folder(storage))
                break
            except FolderInUse:
                continue
        asyncio.run(run())


def open_queue(runtime: Runtime) -> Queue:
    queue = opening.open_queue(runtime.config.processor.queue, runtime.storage)
    runtime.stack.push_async_callback(queue.close)
    seen: Backlog | None = None

    async def measure() -> None:
        nonlocal seen
        try:
            seen = await queue.backlog()
        except Unavailable:
            seen = None  # an old figure would hide a growing lag
            raise

    runtime.metrics.observe(names.QUEUE_LAG, lambda: seen.jobs if seen else {})
    runtime.metrics.observe(names.QUEUE_AGE, lambda: float(seen.oldest_age) if seen else {})
    runtime.metrics.observe(names.RECORDS_EXPIRED, lambda: queue.expired)
    runtime.start(runtime.health.watch("queue", measure))
    return queue


def open_leases(runtime: Runtime) -> Leases:
    settings = runtime.config.processor.queue
    leases = opening.open_leases(settings, runtime.storage)
    runtime.stack.push_async_callback(leases.close)
    if settings.redis:
        runtime.start(runtime.health.watch("redis", leases.check))
    return leases


def start_worker(runtime: Runtime, queue: Queue, leases: Leases) -> tuple[Worker, asyncio.Future[None]]:
    """Returns it with the task that takes new jobs."""
    config = runtime.config
    counters = RetryingCounters(opening.open_counters(config.processor.queue, runtime.storage))
    runtime.stack.push_async_callback(counters.close)
    runner = JudgeRunner(config.processor.judging, config.evaluator, counters)
    runtime.stack.push_async_callback(runner.close)
    limiter = BudgetLimiter(config.processor, runner.account, counters, runtime.metrics)
    runtime.start(limiter.watch())
    worker = Worker(runtime, queue, leases, runner, limiter)
    runtime.stack.push_async_callback(worker.finish, 0)
    runtime.health.check("outbox", worker.outbox_problem)
    runtime.health.expect_progress("worker", lambda: queue.stalled_for)
    return worker, runtime.start(worker.run())
