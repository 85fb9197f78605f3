"""Starts the parts of `trajeval serve`, and stops them in the order that loses nothing."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, closing

from otel_trajeval.backends.opening import open_ledger
from otel_trajeval.config.loading import Config
from otel_trajeval.network import ensure_free
from otel_trajeval.queues.settings import require_clients
from otel_trajeval.receivers.receiver import Receiver
from otel_trajeval.service.change_detector import start_change_detector
from otel_trajeval.service.outbox import job_sender
from otel_trajeval.service.outputs import build_outputs
from otel_trajeval.service.pipeline.inbox import Inbox
from otel_trajeval.service.pipeline.memory_limiter import MemoryLimiter
from otel_trajeval.service.pipeline.processor import Processor
from otel_trajeval.service.reloading import reload_policy
from otel_trajeval.service.runtime import Runtime, wait_while
from otel_trajeval.service.tuning import tune_interpreter
from otel_trajeval.service.worker.startup import open_leases, open_queue, start_worker
from otel_trajeval.storage.folder import claim_folder

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Until SIGTERM or SIGINT. Raises `InputError` when it cannot start."""
    for endpoint in config.endpoints:
        ensure_free(endpoint)
    with claim_folder(config.processor.storage):
        asyncio.run(_run(config))


async def _run(config: Config) -> None:
    settings = config.processor
    async with AsyncExitStack() as stack:
        runtime = Runtime(config, settings.storage, stack)
        metrics, health = runtime.metrics, runtime.health
        queue, leases = open_queue(runtime), open_leases(runtime)
        worker = None if settings.queue.kafka else start_worker(runtime, queue, leases)[0]
        jobs = job_sender(queue, runtime.state, metrics)
        runtime.start(jobs.run())
        health.check("publishing", lambda: jobs.problem)
        runtime.start(reload_policy(config, metrics))
        start_change_detector(runtime)
        await runtime.open_endpoints()

        ledger = stack.enter_context(closing(open_ledger(settings.queue, settings.storage)))
        outputs = build_outputs(config, runtime.run_metrics, runtime.new_events())
        processor = Processor(config, runtime.state, ledger, outputs, metrics, time.monotonic())
        inbox = Inbox(processor, metrics)
        health.check("journal", lambda: processor.storage_error)
        health.expect_progress("processor", lambda: inbox.stalled_for)
        tune_interpreter()
        if config.memory_limiter:
            runtime.start(MemoryLimiter(config.memory_limiter, processor.memory).run())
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

        async def is_judging() -> bool:
            return jobs.is_busy or (worker is not None and await worker.is_busy())

        await wait_while(is_judging, min(began + timeout * 0.6, time.monotonic() + 5))
        await runtime.flush(began + timeout * (0.7 if settings.queue.kafka else 0.9))
    log.info("stopped")


def _receivers(runtime: Runtime, inbox: Inbox, processor: Processor) -> list[Receiver]:
    if runtime.config.kafka_receiver is None:
        return [receiver for settings in runtime.config.receivers.values() for receiver in settings.build(inbox)]
    require_clients("the kafka receiver")
    from otel_trajeval.service.kafka.receiver import KafkaReceiver

    return [KafkaReceiver(runtime, inbox, processor)]
