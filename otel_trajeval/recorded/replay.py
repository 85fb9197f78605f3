"""Sends recorded traces to a receiver."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from otel_trajeval.documents import Duration, Secret
from otel_trajeval.exporters.exporter import Exporter, ExportFailed
from otel_trajeval.exporters.otlp_grpc import OtlpGrpcSettings
from otel_trajeval.exporters.otlp_http import OtlpHttpSettings
from otel_trajeval.model import InputError
from otel_trajeval.network.tls import ClientTls
from otel_trajeval.recorded.files import list_files, read_file, report_passed_over
from otel_trajeval.recorded.formats.export import Export
from otel_trajeval.recorded.runs import Progress

Protocol = Literal["grpc", "http"]

_ATTEMPTS = 6


class Sent(Struct):
    requests: int = 0
    spans: int = 0
    rejected: int = 0


async def replay(
    paths: Iterable[Path], endpoint: str, protocol: Protocol | None = None, progress: Progress | None = None
) -> Sent:
    exporter, sent = _connect(endpoint, protocol), Sent()
    passed_over: set[Path] = set()
    try:
        for path, named in list_files(paths):
            for item in read_file(path, None if named else passed_over):
                if isinstance(item, Export):
                    sent.rejected += await _send(exporter, item, endpoint)
                    sent.requests += 1
                    if item.signal == "traces":
                        sent.spans += sum(len(fragment.ids) for fragment in item.batch.fragments)
                    if progress:
                        progress("requests sent", sent.requests, None)
                elif named:
                    raise InputError(f"{path}: a trajectory has no spans to send")
                else:
                    passed_over.add(path)
    finally:
        await exporter.close()
    report_passed_over(passed_over)
    if not sent.requests:
        raise InputError("the files hold no spans")
    return sent


def _connect(endpoint: str, protocol: Protocol | None) -> Exporter:
    """Unless told, an http(s) URL is OTLP over HTTP, except on gRPC's usual port. A bare host:port is gRPC."""
    try:
        url = urlsplit(endpoint if "://" in endpoint else f"grpc://{endpoint}")
        port = url.port
    except ValueError:
        url, port = urlsplit(""), None
    if url.scheme not in ("http", "https", "grpc") or not url.hostname:
        raise InputError(f"--endpoint: expected host:port for gRPC, or an http:// or https:// URL, got {endpoint!r}")
    scheme = "https" if url.scheme == "https" else "http"
    base = f"{scheme}://{url.netloc}"
    try:
        tls, headers = _sdk_tls() if scheme == "https" else ClientTls(), _sdk_headers()
        if (protocol or ("grpc" if url.scheme == "grpc" or port == 4317 else "http")) == "grpc":
            return OtlpGrpcSettings(base, Duration(30), tls=tls, headers=headers, compression="none").build()
        return OtlpHttpSettings(base + url.path.removesuffix("/v1/traces"), tls=tls, headers=headers).build()
    except ValueError as error:
        raise InputError(f"--endpoint, or an OTEL_EXPORTER_OTLP_ variable: {error}") from None


def _sdk_tls() -> ClientTls:
    """From the variables that an agent's exporter reads."""
    paths = (
        os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")
    )
    authorities, certificate, key = (Path(path) if path else None for path in paths)
    return ClientTls(ca_file=authorities, cert_file=certificate, key_file=key)


def _sdk_headers() -> dict[str, Secret]:
    """The SDK's own parser logs an entry that it cannot read."""
    entries = os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(",")
    pairs = [entry.partition("=") for entry in entries if entry.strip()]
    if not all(sign and " " not in name.strip() for name, sign, _ in pairs):
        raise InputError("OTEL_EXPORTER_OTLP_HEADERS must look like name=value,name=value")
    return {name.strip(): Secret(unquote(value).strip()) for name, _, value in pairs}


async def _send(exporter: Exporter, export: Export, endpoint: str) -> int:
    attempt = 0
    while True:
        attempt += 1
        try:
            return await exporter.send(export.signal, export.payload)
        except ExportFailed as error:
            if not error.retryable or attempt == _ATTEMPTS:
                raise InputError(f"{export.source}: {endpoint} did not accept it: {error}") from None
            await asyncio.sleep(max(error.retry_after, 0.1 * 2**attempt))
