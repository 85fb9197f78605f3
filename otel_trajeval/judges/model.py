"""A judge that asks a language model."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from otel_trajeval.judges.client import ModelClient
from otel_trajeval.judges.judge import Case, JudgeError, Judgement, Question, Scores
from otel_trajeval.judges.prompt import LAYOUT, path_evidence, question_evidence
from otel_trajeval.judges.providers.provider import Prompt
from otel_trajeval.judges.rubric import QUESTIONS, REPLY_SCHEMA, SCORES_SCHEMA, Reply, with_guidance
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Opinion

T = TypeVar("T")

_MAX_RATIONALE = 4000
_HOLDS = {"yes": True, "no": False, "unknown": None}


class ModelJudge:
    def __init__(self, settings: JudgeSettings, client: ModelClient) -> None:
        self._settings, self._client = settings, client
        self._rubric = with_guidance(settings.guidance)
        self.rubric = _hash(self._rubric)
        self.prompt: str | None = _hash([LAYOUT, SCORES_SCHEMA, QUESTIONS, settings.max_prompt_chars])
        options = [settings.temperature, settings.max_golden_distance]
        version = _hash([settings.provider, settings.model, *options, self.rubric, self.prompt])
        self.name = f"{settings.provider}/{settings.model}@{version}"

    async def judge(self, case: Case) -> Judgement:
        scores, shortened = await self._ask(self._rubric, partial(path_evidence, case), SCORES_SCHEMA, Scores)
        scores.rationale = scores.rationale[:_MAX_RATIONALE]
        opinions: dict[str, Opinion] = {q: await self._opinion(case, q) for q in questions_for(case, self._settings)}
        return Judgement(scores, opinions, shortened)

    async def _opinion(self, case: Case, question: Question) -> Opinion:
        """Its failure costs the path no score."""
        try:
            evidence = partial(question_evidence, case, question)
            reply, _ = await self._ask(QUESTIONS[question], evidence, REPLY_SCHEMA, Reply)
        except JudgeError as error:
            return Opinion(None, error=str(error))
        return Opinion(_HOLDS[reply.answer], reply.rationale[:_MAX_RATIONALE])

    async def _ask(
        self, system: str, evidence: Callable[[int], tuple[str, bool]], schema: dict[str, Any], kind: type[T]
    ) -> tuple[T, bool]:
        """A prompt that the server finds too long is halved, for as long as it can shrink."""
        text, shortened = evidence(self._settings.max_prompt_chars)
        while True:
            try:
                return await self._client.ask(Prompt(system, text, schema), kind), shortened
            except JudgeError as error:
                if error.kind != "too_long":
                    raise
                refused, (text, shortened) = text, evidence(len(text) // 2)
                if len(text) >= len(refused):
                    raise

    async def close(self) -> None:
        await self._client.close()


def questions_for(case: Case, settings: JudgeSettings) -> list[Question]:
    """Neither can be decided without the answer."""
    if case.run.final_answer is None or case.run.paused:
        return []
    return [each for each in dict.fromkeys(settings.questions) if each == "grounded" or case.success_criteria]


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]
