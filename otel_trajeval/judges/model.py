"""A judge that asks a language model."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET

from otel_trajeval.judges.cache import Cache, Entry
from otel_trajeval.judges.client import ModelClient
from otel_trajeval.judges.judge import MAX_RATIONALE, Case, JudgeError, Judgement, Scores
from otel_trajeval.judges.prompt import LAYOUT, path_evidence, question_evidence
from otel_trajeval.judges.providers.provider import Prompt
from otel_trajeval.judges.rubric import (
    QUESTIONS,
    REPLY_SCHEMA,
    Reply,
    custom_question,
    scores_rubric,
    scores_schema,
)
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Opinion

T = TypeVar("T")

_HOLDS = {"yes": True, "no": False, "unknown": None}


class ModelJudge:
    def __init__(self, settings: JudgeSettings, client: ModelClient, cache: Cache | None = None) -> None:
        self._settings, self._client, self._cache = settings, client, cache
        self._rubric = scores_rubric(settings.guidance, issues=settings.issues)
        self._schema = scores_schema(issues=settings.issues)
        self._question_versions = question_versions(settings)
        self.rubric = _hash(self._rubric)
        # Custom questions bear on no score. They have versions of their own, so that adding one spoils no baseline.
        self.prompt: str | None = _hash([LAYOUT, self._schema, QUESTIONS, settings.max_prompt_chars])
        options = [settings.temperature, settings.max_golden_distance]
        version = _hash([settings.provider, settings.model, *options, self.rubric, self.prompt])
        self.name = f"{settings.provider}/{settings.model}@{version}"

    async def judge(self, case: Case) -> Judgement:
        entry = await self._ask(self._rubric, partial(path_evidence, case), self._schema, Scores)
        questions = questions_for(case, self._settings)
        opinions = {name: await self._opinion(case, name, system) for name, system in questions.items()}
        return Judgement(entry.reply, opinions, entry.shortened)

    async def _opinion(self, case: Case, question: str, system: str) -> Opinion:
        """Its failure costs the path no score."""
        version = self._question_versions.get(question, UNSET)
        try:
            reply = (await self._ask(system, partial(question_evidence, case, question), REPLY_SCHEMA, Reply)).reply
        except JudgeError as error:
            return Opinion(None, error=str(error), version=version)
        return Opinion(_HOLDS[reply.answer], reply.rationale[:MAX_RATIONALE], version=version)

    async def _ask(
        self, system: str, evidence: Callable[[int], tuple[str, bool]], schema: dict[str, Any], kind: type[T]
    ) -> Entry[T]:
        """A prompt that the server finds too long is halved, for as long as it can shrink."""
        text, shortened = evidence(self._settings.max_prompt_chars)
        whole = Prompt(system, text, schema)
        if self._cache and (cached := self._cache.get(self.name, whole, kind)):
            return cached
        while True:
            try:
                entry = Entry(reply=await self._client.ask(Prompt(system, text, schema), kind), shortened=shortened)
                break
            except JudgeError as error:
                if error.kind != "too_long":
                    raise
                refused, (text, shortened) = text, evidence(len(text) // 2)
                if len(text) >= len(refused):
                    raise
        if self._cache:
            self._cache.put(self.name, whole, entry)
        return entry

    async def close(self) -> None:
        if self._cache:
            self._cache.evict()
        await self._client.close()


def questions_for(case: Case, settings: JudgeSettings) -> dict[str, str]:
    """The system prompt of each. The built-in ones cannot be decided without the run's answer."""
    answered = case.run.final_answer is not None and not case.run.paused
    built_in = [each for each in settings.questions if answered and (each == "grounded" or case.success_criteria)]
    custom = {name: custom_question(text) for name, text in settings.custom_questions.items()}
    return {**{name: QUESTIONS[name] for name in built_in}, **custom}


def question_versions(settings: JudgeSettings) -> dict[str, str]:
    """For each custom question, a hash of all that bears on its answers."""
    model = [settings.provider, settings.model, settings.temperature, settings.max_prompt_chars, LAYOUT]
    return {name: _hash([*model, custom_question(text)]) for name, text in settings.custom_questions.items()}


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]
