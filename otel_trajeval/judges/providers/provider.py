"""What a model's API must do, and what the two APIs have in common."""

import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Duration
from otel_trajeval.judges.judge import JudgeError, Usage
from otel_trajeval.model.content import printable
from otel_trajeval.otlp import OWN_TRACE_PREFIX
from otel_trajeval.redaction.redactor import Redactor

T = TypeVar("T")

_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window)|prompt is too long|request_too_large|input token count", re.IGNORECASE
)
_EXPLAINED_STATUSES = (400, 404, 422)  # only the server can say what is wrong with a request
_MAX_REASON = 300
_GATEWAY_STATUSES = (408, 502, 504)  # the model behind may have answered, and billed


class Prompt(Struct):
    system: str
    user: str
    schema: dict[str, Any]


class Completion(Struct):
    text: str
    usage: Usage | None


class Provider(Protocol):
    async def complete(self, prompt: Prompt) -> Completion:
        """One attempt. Raises `JudgeError`."""

    async def close(self) -> None: ...


def own_trace_header() -> dict[str, str]:
    """If the model server is traced, its spans come back under an id that the receiver ignores."""
    return {"traceparent": f"00-{(OWN_TRACE_PREFIX + os.urandom(16))[:16].hex()}-{os.urandom(8).hex()}-00"}


def decoded(data: bytes | str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise JudgeError("invalid_reply", f"the judge's reply is not valid: {str(error)[:200]}") from None


def reported(input_tokens: int | None, output_tokens: int | None) -> Usage | None:
    """Some servers send zeros when they do not count, and no prompt is free."""
    is_counted = input_tokens is not None and output_tokens is not None and input_tokens > 0 and output_tokens >= 0
    return Usage(input_tokens or 0, output_tokens or 0) if is_counted else None


def refusal(usage: Usage | None) -> JudgeError:
    return JudgeError("refusal", "the judge refused", usage=usage)


def cut_off(usage: Usage | None) -> JudgeError:
    return JudgeError("cut_off", "the judge's reply was cut off; raise max_output_tokens", usage=usage)


def too_long(usage: Usage | None) -> JudgeError:
    return JudgeError("too_long", "the run does not fit the judge's context; lower max_prompt_chars", usage=usage)


def transport_error(error: Exception) -> JudgeError:
    cause = type(error.__cause__).__name__
    usage = Usage() if cause in ("ConnectError", "ConnectTimeout", "PoolTimeout") else None  # nothing was sent
    if "Timeout" in cause:
        return JudgeError("timeout", "the judge did not answer in time", retryable=True, usage=usage)
    return JudgeError("connection", "the judge could not be reached", retryable=True, usage=usage)


def status_error(
    status: int, headers: Mapping[str, str], body: str, code: object, secrets: Iterable[str] = ()
) -> JudgeError:
    if status == 413 or (status in (400, 500) and _TOO_LONG.search(body)):
        return too_long(Usage())
    is_transient = (status in (408, 409, 429) or status >= 500) and code != "insufficient_quota"
    detail = f" ({code})" if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,60}", code) else ""
    if status in _EXPLAINED_STATUSES and (reason := _reason(body, secrets)):
        detail += f": {reason}"
    return JudgeError(
        f"http_{status}",
        f"the judge answered HTTP {status}{detail}",
        retryable={"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_transient),
        retry_after=_retry_after(headers),
        usage=None if status in _GATEWAY_STATUSES else Usage(),
    )


def _reason(body: str, secrets: Iterable[str]) -> str:
    """The server's message and no more, masked: a body can echo the key or the prompt."""
    try:
        text = _message(msgspec.json.decode(body))
    except (ValueError, RecursionError):
        text = "" if body.lstrip().startswith(("<", "{", "[")) else body
    for secret in secrets:
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)" if len(secret) < 8 else re.escape(secret), "<secret>", text)
    text = printable(" ".join(Redactor(os.urandom(16).hex(), {}).text(text[: 20 * _MAX_REASON]).split()))
    return text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}…"


def _message(body: object) -> str:
    match body:
        case str():
            return body
        case {"msg": str(message), "loc": [*_, field]}:  # a server that is built on FastAPI
            return f"{field}: {message}"
        case [inner, *_] | {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message(inner)
    return ""


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    spent = [limit for limit in ("requests", "tokens") if headers.get(f"x-ratelimit-remaining-{limit}") == "0"]
    with suppress(KeyError, ValueError):
        return max(Duration.parse(headers[f"x-ratelimit-reset-{limit}"]) for limit in spent)
    return 0
