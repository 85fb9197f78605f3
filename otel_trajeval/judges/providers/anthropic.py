"""Anthropic's messages API."""

import anthropic
from msgspec import Struct

from otel_trajeval.judges.judge import JudgeError
from otel_trajeval.judges.providers import provider
from otel_trajeval.judges.providers.connection import Connection
from otel_trajeval.judges.providers.provider import Completion, Prompt
from otel_trajeval.judges.settings import JudgeSettings

_FAILURES = {
    "refusal": provider.refusal,
    "max_tokens": provider.cut_off,
    "model_context_window_exceeded": provider.too_long,
}


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: int | None = None  # leaves out the cached ones
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


class Anthropic:
    def __init__(self, settings: JudgeSettings) -> None:
        self._settings = settings
        self._connection = Connection(settings, "ANTHROPIC", "/v1/messages")
        self._client = anthropic.AsyncAnthropic(**self._connection.client_options(anthropic.Omit(), {}))

    async def complete(self, prompt: Prompt) -> Completion:
        try:
            response = await self._client.messages.with_raw_response.create(
                model=self._settings.model,
                max_tokens=self._settings.max_output_tokens,
                system=prompt.system,
                messages=[{"role": "user", "content": prompt.user}],
                # Not a keyword, which older releases of the SDK lack.
                extra_body={"output_config": {"format": {"type": "json_schema", "schema": prompt.schema}}},
                extra_headers=provider.own_trace_header(),
            )
        except anthropic.APIStatusError as error:
            refused = error.response
            raise provider.status_error(
                error.status_code, refused.headers, refused.text, _type(error.body), self._connection.secrets
            ) from None
        except anthropic.APIError as error:
            raise provider.transport_error(error) from None
        reply = provider.decoded(await response.http_response.aread(), _Message)
        used = reply.usage or _Usage()
        read = (used.input_tokens, used.cache_creation_input_tokens, used.cache_read_input_tokens)
        usage = provider.reported(sum(filter(None, read)), used.output_tokens)
        if failure := _FAILURES.get(reply.stop_reason or ""):
            raise failure(usage)
        if reply.stop_reason == "schema_enforcement_failed":
            raise JudgeError("invalid_reply", "the judge's reply did not follow the schema", usage=usage)
        return Completion("".join(block.text for block in reply.content if block.type == "text"), usage)

    async def close(self) -> None:
        await self._client.close()


def _type(body: object) -> object:
    match body:
        case {"error": {"type": kind}}:
            return kind
    return None
