"""A judge on any server that speaks OpenAI's chat completions."""

import os
from typing import Any

import msgspec
import openai

from otel_trajeval.goldens import Golden
from otel_trajeval.judges.judge import Answer, JudgeError, Judgement
from otel_trajeval.judges.prompt import ANSWER_SCHEMA, RUBRIC, RUBRIC_VERSION, evidence
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.otlp import OWN_TRACE_PREFIX


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(msgspec.Struct):
    """The SDK does not validate replies, and compatible servers vary."""

    choices: list[_Choice]
    usage: _Usage | None = None


class OpenAIJudge:
    rubric = RUBRIC_VERSION

    def __init__(self, settings: JudgeSettings) -> None:
        self.name = f"openai/{settings.model}"
        self._settings = settings
        # The environment's key is OpenAI's, and must not go to another server.
        key = settings.api_key or ("none" if settings.base_url else os.environ.get("OPENAI_API_KEY"))
        if not key:
            raise InputError("the openai judge needs api_key, or OPENAI_API_KEY in the environment")
        self._client = openai.AsyncOpenAI(
            api_key=str(key), base_url=settings.base_url, timeout=settings.timeout, max_retries=0
        )
        # OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        limit = settings.max_tokens_field or ("max_tokens" if settings.base_url else "max_completion_tokens")
        self._options: dict[str, Any] = {limit: settings.max_output_tokens}
        if settings.temperature is not None:
            self._options["temperature"] = settings.temperature

    async def judge(self, run: Trajectory, verdict: Verdict, golden: Golden | None) -> Judgement:
        text, shortened = evidence(run, verdict, golden, self._settings.max_prompt_chars)
        trace_id = (OWN_TRACE_PREFIX + os.urandom(16))[:16]
        try:
            response = await self._client.chat.completions.with_raw_response.create(
                model=self._settings.model,
                messages=[{"role": "system", "content": RUBRIC}, {"role": "user", "content": text}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "verdict", "strict": True, "schema": ANSWER_SCHEMA},
                },
                store=False,
                extra_headers={"traceparent": f"00-{trace_id.hex()}-{os.urandom(8).hex()}-00"},
                **self._options,
            )
        except openai.APIStatusError as error:
            raise _status_error(error) from None
        except openai.APITimeoutError:
            raise JudgeError("timeout", "the judge did not answer in time", retryable=True) from None
        except openai.APIError:
            raise JudgeError("connection", "the judge could not be reached", retryable=True) from None
        judgement = _read(response.http_response.content)
        if shortened:
            judgement.answer.rationale += " [The run was shortened to fit the judge.]"
        return judgement

    async def close(self) -> None:
        await self._client.close()


def _status_error(error: openai.APIStatusError) -> JudgeError:
    """Only the status and code: the body can quote the key or the prompt."""
    status = error.status_code
    wait = error.response.headers.get("retry-after", "")
    return JudgeError(
        f"http_{status}",
        f"the judge answered HTTP {status}" + (f" ({str(error.code)[:60]})" if error.code else ""),
        retryable=(status in (408, 409, 429) or status >= 500) and error.code != "insufficient_quota",
        retry_after=int(wait) if wait.isdecimal() else 0,
    )


def _read(body: bytes) -> Judgement:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
        choice = completion.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise JudgeError("refusal", "the judge refused")
        if choice.finish_reason == "length":
            raise JudgeError("cut_off", "the judge's reply was cut off; raise max_output_tokens")
        answer = msgspec.json.decode(choice.message.content or "", type=Answer)
    except (msgspec.DecodeError, IndexError, UnicodeDecodeError) as error:
        raise JudgeError("invalid_reply", f"the judge's reply is not a verdict: {error}") from None
    usage = completion.usage or _Usage()
    return Judgement(answer, usage.prompt_tokens, usage.completion_tokens)
