"""Links each `auth` to its extension, checks certificates and tokens, and warns of unprotected endpoints."""

import logging
from collections.abc import Callable
from typing import Any

from otel_trajeval.documents import Checker, Place
from otel_trajeval.exporters.otlp import OtlpClientSettings
from otel_trajeval.model import InputError
from otel_trajeval.network import ServerSettings, is_loopback
from otel_trajeval.network.oauth import OAuthSettings
from otel_trajeval.network.tokens import BearerSettings
from otel_trajeval.queues.settings import KafkaClientSettings
from otel_trajeval.receivers.otlp import OtlpSettings

log = logging.getLogger(__name__)

_RISKS: dict[str | int, str] = {
    "receivers": "send runs, raise alerts and spend the judge's budget",
    "extensions": "probe the policy and use up its limits",
}


class Credentials:
    def __init__(self, receivers: dict[str, OtlpSettings], exporters: dict[str, Any], checker: Checker) -> None:
        self._checker = checker
        self._users: dict[Place, ServerSettings | OtlpClientSettings] = {
            ("receivers", name, "protocols", protocol): settings
            for name, receiver in receivers.items()
            for protocol, settings in receiver.servers.items()
        }
        for name, settings in exporters.items():
            if isinstance(settings, ServerSettings | OtlpClientSettings):
                self._users["exporters", name] = settings
        self._elsewhere: dict[Place, ServerSettings | OtlpClientSettings] = {}
        self._linked: dict[str, BearerSettings | OAuthSettings] = {}

    def add_server(self, place: Place, settings: ServerSettings, *, is_started: bool = True) -> None:
        """One that another process starts is linked, but its keys need not be here."""
        (self._users if is_started else self._elsewhere)[place] = settings

    def link(self, extensions: dict[str, Any], enabled: list[str]) -> None:
        """`extensions` has None for one that is broken."""
        known = {name: each for name, each in extensions.items() if each is None or isinstance(each, BearerSettings)}

        def link_all(users: dict[Place, ServerSettings | OtlpClientSettings]) -> None:
            for place, user in users.items():
                if user.auth:
                    self._link(
                        (*place, "auth", "authenticator"), user.auth.authenticator, "authenticator", known, enabled
                    )

        link_all(self._elsewhere)
        self._linked.clear()
        link_all(self._users)

    def link_kafka(
        self, clients: dict[Place, KafkaClientSettings], extensions: dict[str, Any], enabled: list[str]
    ) -> None:
        kinds = BearerSettings | OAuthSettings | None
        known = {name: each for name, each in extensions.items() if isinstance(each, kinds)}
        for place, client in clients.items():
            if source := client.auth.sasl and client.auth.sasl.oauthbearer_token_source:
                self._link((*place, "auth", "sasl", "oauthbearer_token_source"), source, "token source", known, enabled)

    def _link(self, place: Place, reference: Any, noun: str, known: dict[str, Any], enabled: list[str]) -> None:
        name = reference.name
        if name not in known:
            self._checker.report_unknown(place, noun, name, known)
        elif name not in enabled:
            self._checker.report(place, f"{name} must also be listed in service.extensions")
        elif extension := known[name]:
            reference.extension = self._linked[name] = extension

    def verify(self) -> None:
        for name, extension in self._linked.items():
            self._try(("extensions", name), extension.read)
            if isinstance(extension, OAuthSettings):
                self._try(("extensions", name, "tls"), extension.tls.build)
        for place, user in self._users.items():
            if user.tls:
                self._try((*place, "tls"), user.tls.build)
            if warning := _exposure_warning(user, _RISKS.get(place[0])):
                log.warning("%s", self._checker.document.problem(place, warning))

    def _try(self, place: Place, read: Callable[[], object]) -> None:
        try:
            read()
        except InputError as error:
            self._checker.report(place, str(error))


def _exposure_warning(user: ServerSettings | OtlpClientSettings, risk: str | None) -> str | None:
    if isinstance(user, OtlpClientSettings):
        remote = [host for host in user.plain_text_hosts if not is_loopback(host)]
        return f"its token goes to {remote[0]} in plain text; use TLS" if remote and user.auth else None
    if is_loopback(user.endpoint.host):
        return None
    if risk and not user.authenticates:
        return (
            f"listens on {user.endpoint} without authentication: anyone who can reach it can {risk}. "
            "Set `auth` or `tls.client_ca_file`."
        )
    return f"tokens reach {user.endpoint} in plain text; set `tls`" if user.auth and not user.tls else None
