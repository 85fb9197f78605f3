"""TLS settings, with the Collector's keys. OpenSSL checks the files for gRPC too, whose own errors name no cause."""

import ssl
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

from msgspec import Struct

from otel_trajeval.documents import Duration, read_text
from otel_trajeval.model import InputError
from otel_trajeval.network.rotating import Rotating


class TlsVersion(str):
    @classmethod
    def parse(cls, value: Any) -> Self:
        if str(value) not in ("1.2", "1.3"):
            raise ValueError(f"expected 1.2 or 1.3, got {value!r}")
        return cls(value)


class Keys(Struct, frozen=True):
    """One reading of the files: a context for HTTP, and PEM for gRPC."""

    context: ssl.SSLContext
    authorities: bytes | None
    certificate: bytes | None
    key: bytes | None

    def __repr__(self) -> str:
        return "Keys()"


class _Tls(Struct, frozen=True, kw_only=True):
    cert_file: Path | None = None
    key_file: Path | None = None
    min_version: TlsVersion = TlsVersion("1.2")
    reload_interval: Duration = Duration(1)

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together")

    def ensure_grpc_can_honour(self) -> None:
        if self.min_version != "1.2":
            raise ValueError("gRPC's library cannot refuse TLS 1.2; use HTTP for a min_version of 1.3")

    def _load(self, context: ssl.SSLContext, ca_file: Path | None) -> Keys:
        context.minimum_version = ssl.TLSVersion.TLSv1_3 if self.min_version == "1.3" else ssl.TLSVersion.TLSv1_2
        authorities = _trust(context, ca_file) if ca_file else None
        if not (self.cert_file and self.key_file):
            return Keys(context, authorities, None, None)
        certificate, key = _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self.cert_file), _pem(self.key_file)
        try:
            context.load_cert_chain(self.cert_file, self.key_file, self._refuse_passphrase)
        except OSError as error:
            reason = getattr(error, "reason", None) or "NO_KEY"
            cause = _CAUSES.get(reason, reason.lower().replace("_", " "))
            raise InputError(f"cannot use {self.key_file} with {self.cert_file}: {cause}") from None
        return Keys(context, authorities, certificate, key)

    def _refuse_passphrase(self) -> NoReturn:
        """OpenSSL would ask for it on the terminal."""
        raise InputError(f"{self.key_file} needs a passphrase; `openssl pkey` writes a copy that needs none")


_CAUSES = {
    "NO_KEY": "it holds no private key in PEM",
    **dict.fromkeys(["KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"], "it is the key of another certificate"),
}


def _pem(path: Path) -> bytes:
    # Bundles have comments in any language, and a PEM block is ASCII.
    return read_text(path).encode("ascii", "ignore")


def _trust(context: ssl.SSLContext, path: Path) -> bytes:
    pem = _pem(path)
    try:
        context.load_verify_locations(cadata=pem.decode())
    except (ssl.SSLError, ValueError):
        raise InputError(f"{path} holds no certificate in PEM") from None
    return pem


class ServerTls(_Tls, frozen=True, kw_only=True):
    cert_file: Path
    key_file: Path
    client_ca_file: Path | None = None

    def build(self) -> Rotating[Keys]:
        return Rotating([self.cert_file, self.key_file, self.client_ca_file], self._read, self.reload_interval)

    def _read(self) -> Keys:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self.client_ca_file:
            context.verify_mode = ssl.CERT_REQUIRED
            # A resumed session would outlive the authority that let it in.
            context.options |= ssl.OP_NO_TICKET
            context.num_tickets = 0
        return self._load(context, self.client_ca_file)


class ClientTls(_Tls, frozen=True, kw_only=True):
    insecure: bool = False  # plain text
    insecure_skip_verify: Literal[False] = False
    ca_file: Path | None = None
    server_name_override: str | None = None

    @property
    def has_files(self) -> bool:
        return bool(self.ca_file or self.cert_file)

    def build(self) -> Rotating[Keys]:
        return Rotating([self.cert_file, self.key_file, self.ca_file], self._read, self.reload_interval)

    def _read(self) -> Keys:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not self.ca_file:
            context.load_default_certs()
        return self._load(context, self.ca_file)
