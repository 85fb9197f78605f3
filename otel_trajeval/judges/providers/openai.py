"""Any server that speaks OpenAI's chat completions."""

from typing import Annotated, Any

import openai
from msgspec import Meta, Struct

from otel_trajeval.judges.providers import provider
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


class _Completion(Struct):
    """The SDK does not validate replies, and compatible servers vary."""

    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class OpenAI:
    def __init__(self, settings: JudgeSettings) -> None:
        self._model = settings.model
        key = provider.api_key(settings.api_key, settings.base_url, "OPENAI_API_KEY")
        self._client = openai.AsyncOpenAI(
            api_key=key, base_url=settings.base_url, timeout=settings.timeout, max_retries=0
        )
        # OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        limit = settings.max_tokens_field or ("max_tokens" if settings.base_url else "max_completion_tokens")
        self._options: dict[str, Any] = {limit: settings.max_output_tokens}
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
                store=False,
                extra_headers=provider.own_trace_header(),
                **self._options,
            )
        except openai.APIStatusError as error:
            raise provider.status_error(
                error.status_code, error.response.headers, error.response.text, error.code
            ) from None
        except openai.APIError as error:
            raise provider.transport_error(error) from None
        reply = provider.decoded(response.http_response.content, _Completion)
        choice, used = reply.choices[0], reply.usage or _Usage()
        usage = provider.reported(used.prompt_tokens, used.completion_tokens)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise provider.refusal(usage)
        if choice.finish_reason == "length":
            raise provider.cut_off(usage)
        return Completion(choice.message.content or "", usage)

    async def close(self) -> None:
        await self._client.close()
