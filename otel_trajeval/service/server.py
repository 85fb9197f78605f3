"""Starts the parts of `trajeval serve`, and stops them in the order that loses nothing."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, closing
from functools import partial

from otel_trajeval import __version__
from otel_trajeval.backends.opening import open_ledger
from otel_trajeval.config.loading import Config
from otel_trajeval.console.server import ConsoleServer
from otel_trajeval.model import InputError
from otel_trajeval.network import ensure_free
from otel_trajeval.queues.settings import require_clients
from otel_trajeval.receivers.receiver import Receiver
from otel_trajeval.service.change_detector import start_change_detector
from otel_trajeval.service.checkers.checker import Checker
from otel_trajeval.service.checkers.pool import Pool
from otel_trajeval.service.checkers.right_of_way import RightOfWay
from otel_trajeval.service.guard.supervisor import start_guard
from otel_trajeval.service.main_thread import OnMainThread, run_beside
from otel_trajeval.service.outbox import job_sender
from otel_trajeval.service.outputs import build_outputs
from otel_trajeval.service.pipeline.inbox import Inbox
from otel_trajeval.service.pipeline.memory_limiter import MemoryLimiter
from otel_trajeval.service.pipeline.processor import Processor
from otel_trajeval.service.reloading import reload_policy
from otel_trajeval.service.runtime import Runtime, wait_while
from otel_trajeval.service.tuning import build_name, tune_interpreter
from otel_trajeval.service.worker.startup import open_leases, open_queue, start_worker
from otel_trajeval.storage.folder import claim_folder
from otel_trajeval.storage.strikes import Strikes

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Until SIGTERM or SIGINT. Raises `InputError` when it cannot start."""
    for endpoint in config.endpoints:
        ensure_free(endpoint)
    with claim_folder(config.processor.storage):
        log.info("trajeval %s (%s)", __version__, build_name())
        run_beside(partial(_run, config))


async def _run(config: Config, stop: asyncio.Event, on_main_thread: OnMainThread) -> None:
    settings = config.processor
    async with AsyncExitStack() as stack:
        runtime = Runtime(config, settings.storage, stack, stop)
        metrics, health = runtime.metrics, runtime.health
        queue, leases = open_queue(runtime), open_leases(runtime)
        worker = None if settings.queue.kafka else start_worker(runtime, queue, leases)[0]
        jobs = job_sender(queue, runtime.state, metrics)
        runtime.start(jobs.run())
        health.check("publishing", lambda: jobs.problem)
        runtime.start(reload_policy(config, metrics))
        if config.serves_console:  # first, since events link to the address that it gets
            await runtime.listen(ConsoleServer(config.console, config))
        start_change_detector(runtime)
        await runtime.open_endpoints()

        ledger = stack.enter_context(closing(open_ledger(settings.queue, settings.storage)))
        guard_ids = await start_guard(runtime)
        strikes = Strikes(settings.storage / "strikes")
        pool, right_of_way = await _start_checkers(runtime, strikes), RightOfWay()
        if settings.processes == 1:
            checker = Checker(config, ledger, build_outputs(config, runtime.resource), right_of_way.give)
            on_main_thread(partial(pool.check_here, checker))
        processor = Processor(config, runtime.state, pool, strikes, metrics, runtime.run_metrics, time.monotonic())
        inbox = Inbox(processor, metrics, right_of_way)
        health.check("journal", lambda: processor.storage_error)
        health.expect_progress("processor", lambda: inbox.stalled_for)
        tune_interpreter()
        if config.memory_limiter:
            limiter = MemoryLimiter(config.memory_limiter, processor.memory, lambda: pool.process_ids() + guard_ids())
            runtime.start(limiter.run())
        processing = asyncio.ensure_future(asyncio.to_thread(inbox.run))
        stack.push_async_callback(asyncio.wait, [processing])
        stack.callback(inbox.close)
        receivers = _receivers(runtime, inbox, processor)
        for receiver in receivers:
            await runtime.listen(receiver)
        await runtime.run_until_stopped(processing)

        began, timeout = time.monotonic(), settings.shutdown_timeout
        await asyncio.gather(*(receiver.stop() for receiver in receivers))
        inbox.close()
        await processing
        # With nowhere to push them, verdicts are better reached after the restart, when they can be scraped.
        can_report = bool(config.routes.get("logs") or config.routes.get("metrics"))
        await asyncio.to_thread(processor.drain, time.monotonic(), began + timeout / 2, close_whole_runs=can_report)
        pool.close()

        async def is_judging() -> bool:
            return jobs.is_busy or (worker is not None and await worker.is_busy())

        await wait_while(is_judging, min(began + timeout * 0.6, time.monotonic() + 5))
        await runtime.flush(began + timeout * (0.7 if settings.queue.kafka else 0.9))
    log.info("stopped")


async def _start_checkers(runtime: Runtime, strikes: Strikes) -> Pool:
    config = runtime.config
    pool = Pool(config, runtime.resource, strikes, runtime.metrics)
    runtime.stack.callback(pool.close)
    runtime.health.check("checkers", lambda: pool.problem)
    runtime.health.expect_progress("checkers", lambda: pool.stalled_for)
    for started in pool.start_children():
        await asyncio.to_thread(started.wait)
    if pool.problem:
        raise InputError(pool.problem)
    return pool


def _receivers(runtime: Runtime, inbox: Inbox, processor: Processor) -> list[Receiver]:
    if runtime.config.kafka_receiver is None:
        return [receiver for settings in runtime.config.receivers.values() for receiver in settings.build(inbox)]
    require_clients("the kafka receiver")
    from otel_trajeval.service.kafka.receiver import KafkaReceiver

    return [KafkaReceiver(runtime, inbox, processor)]
