"""Makes a call to a model: within the rate limit and the budget, with retries, and counted."""

import asyncio
import random
import re
from typing import TypeVar

import msgspec
from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_trajeval.judges.budget import Account
from otel_trajeval.judges.judge import JudgeError, OverBudget, Usage
from otel_trajeval.judges.providers.provider import Completion, Prompt, Provider, decoded, own_trace_header
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.judges.throttle import Throttle

T = TypeVar("T")

_MAX_BACKOFF = 60
_FRAMING_TOKENS = 500  # what a server adds: a chat template, and its own words about the schema
# Servers that do not enforce a schema let a model think aloud first, and fence its JSON. Some templates open the tag
# themselves. Nothing else may surround the object: it could be one that the model only quotes from the run.
_WRAPPED = re.compile(
    r"(?:.*?</(?:think|thinking|thought)>)??\s*+(?:```(?:json)?\s*+)?(\{.*\})\s*+(?:```)?\s*+",
    re.DOTALL | re.IGNORECASE,
)


class ModelClient:
    def __init__(self, provider: Provider, settings: JudgeSettings, account: Account) -> None:
        self._provider, self._settings, self._account = provider, settings, account
        self._throttle = Throttle(settings.requests_per_minute)
        self._most_output = settings.max_output_tokens  # some servers let reasoning run past the limit

    async def ask(self, prompt: Prompt, kind: type[T]) -> T:
        """Raises `JudgeError`, after its retries."""
        attempt = 0
        while True:
            attempt += 1
            await self._throttle.wait()
            try:
                completion = await self._complete_within_budget(prompt)
                wrapped = _WRAPPED.fullmatch(completion.text)
                answer = decoded(wrapped[1] if wrapped else completion.text, kind)
            except OverBudget:
                raise
            except JudgeError as error:
                self._account.calls[error.kind] += 1
                if not error.retryable or attempt >= self._settings.max_attempts:
                    raise
                backoff = min(self._settings.retry_interval * 2 ** min(attempt - 1, 20), _MAX_BACKOFF)
                await asyncio.sleep(backoff * random.uniform(0.5, 1))
            else:
                self._account.calls["ok"] += 1
                return answer

    async def _complete_within_budget(self, prompt: Prompt) -> Completion:
        # No tokeniser makes more than one token of a byte.
        size = len(prompt.system.encode()) + len(prompt.user.encode()) + len(msgspec.json.encode(prompt.schema))
        async with self._account.reserving(Usage(size + _FRAMING_TOKENS, self._most_output)) as reservation:
            try:
                completion = await self._complete(prompt)
            except JudgeError as error:
                reservation.used = error.usage
                self._throttle.pause(error.retry_after if error.retryable else 0)
                raise
            else:
                reservation.used = completion.usage
                return completion
            finally:
                self._most_output = max(self._most_output, (reservation.used or Usage()).output_tokens)

    async def _complete(self, prompt: Prompt) -> Completion:
        # If this process is itself instrumented, the call's spans are unsampled, in a trace that the receiver ignores.
        token = context.attach(TraceContextTextMapPropagator().extract(own_trace_header()))
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._provider.complete(prompt)
        except TimeoutError:
            raise JudgeError("timeout", "the judge did not answer in time", retryable=True) from None
        finally:
            context.detach(token)

    async def close(self) -> None:
        await self._provider.close()
