"""What the two OTLP exporters share."""

from typing import Literal

from otel_trajeval.documents import Secret
from otel_trajeval.exporters.exporter import PushSettings
from otel_trajeval.network.tls import ClientTls
from otel_trajeval.network.tokens import HEADER_NAME, Auth


class OtlpClientSettings(PushSettings, frozen=True, kw_only=True):
    tls: ClientTls = ClientTls()
    auth: Auth | None = None
    headers: dict[str, Secret] = {}
    compression: Literal["gzip", "none"] = "gzip"

    def __post_init__(self) -> None:
        # A library would refuse these at the first export, and quote them.
        if not all(map(HEADER_NAME.fullmatch, self.headers)):
            raise ValueError("headers: a name is one word; write `name: value`")
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"headers: the value of {name} must be one line of ASCII")
        if self.plain_text_hosts and self.tls.has_files:
            raise ValueError("tls names certificates, but http:// or `insecure` means plain text")

    @property
    def plain_text_hosts(self) -> list[str]:
        raise NotImplementedError
