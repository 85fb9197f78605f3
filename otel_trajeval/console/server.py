"""The console's HTTP server. It only checks requests and passes them on, so it can share the service's event loop."""

import asyncio
import logging
from typing import TYPE_CHECKING

from aiohttp import web

from otel_trajeval.config.console import DEFAULT_ENDPOINT, ConsoleSettings
from otel_trajeval.config.loading import Config
from otel_trajeval.console.access import Access
from otel_trajeval.console.messages import Reply, Request, refusal
from otel_trajeval.console.problem import Problem
from otel_trajeval.console.queries import Queries
from otel_trajeval.documents import Endpoint
from otel_trajeval.model import InputError
from otel_trajeval.network import ensure_free, serve_http

if TYPE_CHECKING:
    from otel_trajeval.report.shell import Page

log = logging.getLogger(__name__)

_MAX_BODY = 64 << 10
_EVERY = ("0.0.0.0", "::")  # no address to link to
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ConsoleServer:
    def __init__(self, settings: ConsoleSettings, config: Config) -> None:
        self._settings, self._config = settings, config
        self._access, self._queries = Access(settings), Queries(config, settings.idle_timeout)
        self._runner: web.AppRunner | None = None
        self._page: Page | None = None

    async def start(self) -> str:
        """It also sets the configuration's `console_url`, which events link to."""
        settings = self._settings
        try:
            address = await self._listen(settings.endpoint)
        except InputError as error:
            if settings.endpoint != DEFAULT_ENDPOINT:
                raise
            # Nobody asked for that port, so it must not stop a second service on this machine.
            log.warning("the console takes a free port: %s", error)
            address = await self._listen(Endpoint("localhost:0"))
        own = f"{'https' if settings.tls else 'http'}://{address}"
        self._config.console_url = settings.external_url or (None if settings.endpoint.host in _EVERY else own)
        return f"Console on {own}"

    async def stop(self) -> None:
        await self._queries.stop()
        if self._runner:
            await self._runner.cleanup()
            await self._queries.stop()

    async def _listen(self, endpoint: Endpoint) -> str:
        if endpoint == DEFAULT_ENDPOINT and endpoint.port in [other.port for other in self._config.endpoints]:
            raise InputError(f"another component listens on port {endpoint.port}")
        ensure_free(endpoint)
        application = web.Application(client_max_size=_MAX_BODY)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner, address = await serve_http(application, endpoint, self._settings.tls)
        return address

    async def _handle(self, request: web.Request) -> web.Response:
        headers = dict(_HEADERS)
        try:
            self._access.check_source(request)
            if (unknown := self._access.token_refusal(request)) and self._access.bearer:
                headers |= self._access.bearer.challenge
            if request.path == "/" and request.method in ("GET", "HEAD"):
                # A browser cannot send a token for a page. So the refusal is the page, which then asks for one.
                page = self._page = self._page or await asyncio.to_thread(self._build_page)
                headers["Content-Security-Policy"] = f"{page.policy}; frame-ancestors 'none'"
                reply = Reply(401 if unknown else 200, page.html.encode(), "text/html")
            elif unknown:
                raise Problem(401, "A token is needed", f"{unknown[:1].upper()}{unknown[1:]}.")
            else:
                reply = await self._ask(request)
        except Problem as problem:
            reply = refusal(problem)
        return web.Response(status=reply.status, body=reply.body, content_type=reply.content_type, headers=headers)

    async def _ask(self, request: web.Request) -> Reply:
        prefix, _, name = request.path.partition("/api/")
        if prefix or not name:
            raise Problem(404, "Not found", "The console is at /.")
        if not self._config.processor.history.enabled:
            raise Problem(503, "History is switched off", "Remove `history: {enabled: false}` from the configuration.")
        if request.method == "GET":
            query = {key: value.encode(errors="replace").decode() for key, value in request.query.items() if value}
            return await self._queries.ask(Request(name, query))
        if (request.method, name) != ("POST", "marks"):
            raise Problem(405, "Not allowed", "Only marks can be posted.")
        # No form on another site can send this type.
        if request.content_type != "application/json":
            raise Problem(415, "The mark was not saved", "It must be sent as application/json.")
        try:
            return await self._queries.ask(Request(name, {}, await request.read()))
        except web.HTTPRequestEntityTooLarge:
            raise Problem(413, "The mark was not saved", "It is too large. Shorten its note.") from None

    def _build_page(self) -> "Page":
        from otel_trajeval.report.shell import console_page

        bearer = self._settings.auth and self._settings.auth.authenticator.extension
        return console_page({"header": bearer.header, "scheme": bearer.scheme} if bearer else None)
