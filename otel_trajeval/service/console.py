"""Starts `trajeval console`."""

import asyncio
import logging

from otel_trajeval.config.loading import Config
from otel_trajeval.console.server import ConsoleServer
from otel_trajeval.history import History
from otel_trajeval.network import is_loopback
from otel_trajeval.service.runtime import stop_on_signals

log = logging.getLogger(__name__)


def serve_console(config: Config) -> None:
    """Until SIGTERM or SIGINT. It writes nothing but marks, so any number can run beside the services."""
    location = History(config.processor.history).objects.location
    if config.console.auth and not config.console.tls and not is_loopback(config.console.endpoint.host):
        log.warning("tokens reach %s in plain text; set `tls`", config.console.endpoint)

    async def run() -> None:
        server = ConsoleServer(config.console, config)
        with stop_on_signals(asyncio.get_running_loop()) as stop:
            try:
                log.info("%s", await server.start())
                log.info("reading %s", location)
                log.info("ready")
                await stop.wait()
            finally:
                await server.stop()

    asyncio.run(run())
