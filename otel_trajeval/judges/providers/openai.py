"""Any server that speaks OpenAI's chat completions."""

from typing import Annotated, Any

import openai
from msgspec import Meta, Struct

from otel_trajeval.judges.providers import provider
from otel_trajeval.judges.providers.connection import Connection
from otel_trajeval.judges.providers.provider import Completion, Prompt
from otel_trajeval.judges.settings import JudgeSettings


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def output_tokens(self) -> int | None:
        """Some servers count reasoning only in the total, and bill it as output."""
        if self.total_tokens and self.prompt_tokens and self.total_tokens > self.prompt_tokens:
            return max(self.completion_tokens or 0, self.total_tokens - self.prompt_tokens)
        return self.completion_tokens


class _Completion(Struct):
    """The SDK does not validate replies, and compatible servers vary."""

    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class OpenAI:
    def __init__(self, settings: JudgeSettings) -> None:
        self._model = settings.model
        self._connection = connection = Connection(settings, "OPENAI", "/chat/completions")
        headers: dict[str, Any] = {}
        if settings.base_url:
            headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        if "api-version" in connection.query and settings.api_key:  # Azure's versioned API reads this header
            headers["api-key"] = connection.key
        self._client = openai.AsyncOpenAI(**connection.client_options(openai.Omit(), headers))
        # OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        limit = settings.max_tokens_field or ("max_tokens" if settings.base_url else "max_completion_tokens")
        self._options: dict[str, Any] = {limit: settings.max_output_tokens}
        # An OpenAI project may log requests by default. Other servers, such as Gemini's, reject the field.
        if f".{self._client.base_url.host}".endswith(".api.openai.com"):
            self._options["store"] = False
        if settings.temperature is not None:
            self._options["temperature"] = settings.temperature

    async def complete(self, prompt: Prompt) -> Completion:
        try:
            response = await self._client.chat.completions.with_raw_response.create(
                model=self._model,
                messages=[{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "verdict", "strict": True, "schema": prompt.schema},
                },
                extra_headers=provider.own_trace_header(),
                **self._options,
            )
        except openai.APIStatusError as error:
            raise provider.status_error(
                error.status_code, error.response.headers, error.response.text, error.code, self._connection.secrets
            ) from None
        except openai.APIError as error:
            raise provider.transport_error(error) from None
        reply = provider.decoded(response.http_response.content, _Completion)
        choice, used = reply.choices[0], reply.usage or _Usage()
        usage = provider.reported(used.prompt_tokens, used.output_tokens)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise provider.refusal(usage)
        if choice.finish_reason == "length":
            raise provider.cut_off(usage)
        return Completion(choice.message.content or "", usage)

    async def close(self) -> None:
        await self._client.close()
