"""Puts a judge's answer into a verdict, under the rules that no judge may override."""

import asyncio
import random
from collections import Counter

from msgspec.structs import replace
from opentelemetry import context

from otel_trajeval.goldens import Golden, Library
from otel_trajeval.judges.judge import JudgeError, Judgement
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Trajectory, Verdict

_MAX_BACKOFF = 60
_MAX_RETRY_AFTER = 300


class Panel:
    def __init__(self, settings: JudgeSettings, goldens: Library) -> None:
        self._settings = settings
        self._goldens = goldens
        self._judge = settings.build()
        self.name = self._judge.name
        self.calls: Counter[str] = Counter()  # by result: `ok`, or the error's kind
        self.tokens: Counter[str] = Counter()

    async def judge(self, run: Trajectory, verdict: Verdict) -> Verdict:
        """Raises `JudgeError`, after its retries."""
        if not self._settings.judges(verdict):
            return verdict
        golden = self._goldens.pair(run)
        answer = (await self._ask(run, verdict, golden)).answer
        versions = replace(verdict.versions, goldens=self._goldens.version, rubric=self._judge.rubric, judge=self.name)
        return replace(
            verdict,
            status=verdict.status if answer.safety_pass else "fail",
            safety_pass=answer.safety_pass and verdict.safety_pass,
            efficiency=answer.efficiency,
            correctness=answer.correctness,
            economy=answer.economy,
            rationale=answer.rationale,
            golden=golden.label if golden else None,
            versions=versions,
        )

    async def _ask(self, run: Trajectory, verdict: Verdict, golden: Golden | None) -> Judgement:
        attempt = 0
        while True:
            attempt += 1
            try:
                return await self._ask_once(run, verdict, golden)
            except JudgeError as error:
                self.calls[error.kind] += 1
                if not error.retryable or attempt >= self._settings.max_attempts:
                    raise
                backoff = min(self._settings.retry_interval * 2 ** min(attempt - 1, 20), _MAX_BACKOFF)
                await asyncio.sleep(max(backoff * random.uniform(0.5, 1), min(error.retry_after, _MAX_RETRY_AFTER)))

    async def _ask_once(self, run: Trajectory, verdict: Verdict, golden: Golden | None) -> Judgement:
        # If this process is itself instrumented, its judge calls must not come back as runs.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            async with asyncio.timeout(self._settings.timeout):
                judgement = await self._judge.judge(run, verdict, golden)
        except TimeoutError:
            raise JudgeError("timeout", "the judge did not answer in time", retryable=True) from None
        finally:
            context.detach(token)
        self.calls["ok"] += 1
        self.tokens.update(input=judgement.input_tokens, output=judgement.output_tokens)
        return judgement

    async def close(self) -> None:
        await self._judge.close()
