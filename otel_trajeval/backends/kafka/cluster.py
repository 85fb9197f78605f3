"""Connects to the brokers, puts a deadline on every call, and says why one failed."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn

from otel_trajeval.backends.kafka.oauth import Tokens
from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError
from otel_trajeval.network.oauth import NoToken
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.queues.settings import KafkaClientSettings, KafkaTls

# It logs each failed attempt, ten times a second. `Unavailable` says the same once.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

FAILURES = (errors.KafkaError, errors.ConsumerStoppedError, OSError)
_CLOSE_TIMEOUT = 2  # seconds for a client to close its connections
_AUTH_ERRORS = (errors.SaslAuthenticationFailed, errors.AuthenticationFailedError)


class Cluster:
    def __init__(self, settings: KafkaClientSettings) -> None:
        self.settings = settings
        self.name = f"Kafka at {', '.join(settings.brokers)}"
        sasl, tls = settings.auth.sasl, settings.tls if settings.tls and not settings.tls.insecure else None
        self._options: dict[str, Any] = {
            "client_id": settings.client_id,
            "security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT"),
            "ssl_context": _tls_context(tls) if tls else None,
        }
        self._tokens = Tokens(sasl.oauthbearer_token_source) if sasl and sasl.oauthbearer_token_source else None
        if sasl:
            self._options |= {
                "sasl_mechanism": sasl.mechanism,
                "sasl_plain_username": sasl.username,
                "sasl_plain_password": sasl.password,
                "sasl_oauth_token_provider": self._tokens,
            }

    def client(self, kind: Any, **options: Any) -> Any:
        # Joining a group can take a whole session, and is one request.
        timeout_ms = int((self.settings.timeout + self.settings.session_timeout) * 1000)
        brokers = [str(broker) for broker in self.settings.brokers]
        client = kind(bootstrap_servers=brokers, request_timeout_ms=timeout_ms, **self._options, **options)
        if self._tokens:
            self._tokens.reconnect_on_renewal(client, timeout_ms / 1000)
        return client

    async def explain(self, error: Exception) -> Unavailable:
        if isinstance(
            error, errors.KafkaConnectionError | errors.NodeNotReadyError | errors.IllegalSaslStateError | OSError
        ):
            return Unavailable(f"{self.name} {await self._why_unreachable() or 'did not answer in time'}")
        if isinstance(error, errors.MessageSizeTooLargeError):
            return Unavailable(f"{self.name} refused a record for its size; lower max_message_bytes to the topic's")
        return Unavailable(f"{self.name} answered {error}")

    async def _why_unreachable(self) -> str | None:
        """aiokafka reports a wrong password, a bad certificate and a closed port alike."""
        broker = self.settings.brokers[0]
        try:
            if self._tokens:
                await self._tokens.token()  # which has a timeout of its own
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                with closing(await create_conn(broker.host, broker.port, **self._options)) as connection:
                    if self._tokens and not await self._tokens.are_accepted(connection):
                        raise errors.SaslAuthenticationFailed
        except NoToken as error:
            return f"needs an OAuth token, but {error}"
        except _AUTH_ERRORS:
            return (
                f"refused the token from {self._tokens.name}" if self._tokens else "refused the user name or password"
            )
        except ssl.SSLError as error:
            return f"failed the TLS handshake: {getattr(error, 'verify_message', None) or error.reason}"
        except TimeoutError:
            return None
        except (ConnectionResetError, errors.KafkaConnectionError):
            return "closed the connection; check tls and auth"
        except OSError as error:
            return f"is unreachable: {'connection refused' if isinstance(error, ConnectionError) else error.strerror}"
        except errors.KafkaError as error:
            return f"answered {error}"
        return None


class LazyClient:
    """A client that starts when it is first needed, and is replaced when a call fails."""

    def __init__(self, cluster: Cluster, build: Callable[[], Any]) -> None:
        self._cluster, self._build = cluster, build
        self._client: Any = None
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Any]:
        """Raises `Unavailable`. Left alone, an idempotent producer would retry for ever."""
        client = None
        try:
            async with asyncio.timeout(self._cluster.settings.timeout):
                async with self._starting:
                    is_new = self._client is None
                    client = self._client = self._client or self._build()
                    if is_new:
                        await client.start()
                yield client
        except FAILURES as error:
            if client is self._client:
                await self.close()
            raise await self._cluster.explain(error) from None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await force_close(client)


async def force_close(client: Any) -> None:
    """`stop` waits for a broker that may never answer, and cut short it leaves tasks and sockets behind."""
    steps = [getattr(client, "stop", None) or client.close]
    internals = {
        "_coordinator": ("_stop_heartbeat_task", "_stop_commit_offsets_refresh_task"),
        "_fetcher": ("close",),
        "_sender": ("close",),
        "_client": ("close",),
        "client": ("close",),
    }
    for part, methods in internals.items():
        steps += [step for method in methods if (step := getattr(getattr(client, part, None), method, None))]
    for number, step in enumerate(steps):
        # In a task of its own, because some of them swallow a cancellation.
        task = asyncio.ensure_future(step())
        await asyncio.wait([task], timeout=0.2 if number else _CLOSE_TIMEOUT)
        task.cancel()
        with suppress(asyncio.InvalidStateError, asyncio.CancelledError):
            if task.exception() is None and not number:
                return


def _tls_context(tls: KafkaTls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise InputError(f"cannot load Kafka's TLS files: {describe_os_error(error)}") from None
    return context
