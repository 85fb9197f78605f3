"""OAUTHBEARER for aiokafka, which authenticates a connection once and never again."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.protocol.admin import ApiVersionRequest

from otel_trajeval.network.oauth import NoToken, OAuthClient, TokenSource


class _Connections(dict[Any, Any]):
    """When a request times out, aiokafka looks up its connection, which may have been retired meanwhile."""

    def __init__(self) -> None:
        self._retired: dict[Any, Any] = {}

    def __missing__(self, key: Any) -> Any:
        return self._retired[key]

    def retire(self, grace: float) -> None:
        for connection in self.values():
            asyncio.get_running_loop().call_later(grace, connection.close)
        self._retired |= self
        self.clear()


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: TokenSource) -> None:
        self.name, self._source = source.name, source.build()

    async def token(self) -> str:
        """Raises `NoToken`."""
        return await self._source.token() if isinstance(self._source, OAuthClient) else self._source.token

    async def are_accepted(self, connection: Any) -> bool:
        """A broker refuses a token in a reply that aiokafka does not read, and then fails the next request."""
        with suppress(errors.KafkaConnectionError):
            if not (await connection.send(ApiVersionRequest())).error_code:
                return True
        if isinstance(self._source, OAuthClient):
            self._source.renew_soon()
        return False

    def reconnect_on_renewal(self, client: Any, grace: float) -> None:
        """Else a broker hangs up when the old token expires. Requests in flight have `grace` seconds to end."""
        pool = getattr(client, "_client", None) or client.client
        connections = pool._conns = _Connections()
        get_connection, in_use = pool._get_conn, ""

        async def get_fresh_connection(*arguments: Any, **options: Any) -> Any:
            nonlocal in_use
            with suppress(NoToken):
                if (token := await self.token()) != in_use:
                    in_use = token
                    async with pool._get_conn_lock:  # held while a connection opens
                        connections.retire(grace)
            return await get_connection(*arguments, **options)

        pool._get_conn = get_fresh_connection
