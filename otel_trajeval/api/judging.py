"""Judges runs for `evaluate`: with a configured judge, or with the caller's own object."""

import asyncio
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from os import PathLike
from typing import Any

import msgspec

from otel_trajeval.documents import Checker
from otel_trajeval.documents.given import document_from, path_from, wrong_type
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.judge import Case, JudgeError, Judgement, Scores
from otel_trajeval.judges.questions import validate_names
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError, Opinion
from otel_trajeval.redaction.redactor import Redactor

_MAX_ERROR = 300


def judged(checked: Iterable[Checked], judge: object, evaluator: Evaluator) -> list[Checked]:
    own = None
    if isinstance(judge, str) and judge in ("reference", "openai", "anthropic"):
        raise InputError(f'judge: a string is read as a path; for the provider, pass {{"provider": "{judge}"}}')
    if isinstance(judge, Mapping):
        settings = Checker(document_from(judge, "judge")).require(JudgeSettings)
    elif isinstance(judge, str | PathLike):
        from otel_trajeval.config.loading import load_config

        settings = load_config(path_from(judge, "judge"), needs_pipelines=False).processor.judging
    else:
        own = OwnJudge(judge)
        # One run at a time, unless the object says that it is safe to share.
        options = {"concurrency": getattr(judge, "concurrency", 1)}
        settings = Checker(document_from(options, "judge")).require(JudgeSettings)
    # Every run is read before any is paid for.
    verdicts = judge_all(list(checked), settings, evaluator, own)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # in a notebook or an async test, whose thread cannot run a second loop
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: list(verdicts)).result()
    return list(verdicts)


class _Reply(Scores, forbid_unknown_fields=True):
    answers: dict[str, bool | None] = {}


class OwnJudge:
    prompt: str | None = None

    def __init__(self, judge: object) -> None:
        function = getattr(judge, "judge", judge)
        if not callable(function) or isinstance(judge, type):
            raise wrong_type("judge", "settings, a path, a function, or an object with a method `judge`", judge)
        try:
            inspect.signature(function).bind(None)
        except (TypeError, ValueError):
            raise InputError("judge: it must take one argument, the case") from None
        self._function: Callable[[Case], Any] = function
        self.name = str(getattr(judge, "name", None) or getattr(judge, "__name__", type(judge).__name__))
        self.rubric = "own"

    async def judge(self, case: Case) -> Judgement:
        try:
            # In a thread, where a synchronous client may start a loop of its own. On a copy, or the object could
            # change the findings that no judge may override.
            returned = await asyncio.to_thread(self._function, deepcopy(case))
            if inspect.isawaitable(returned):
                returned = await returned
        except Exception as error:
            text = Redactor(os.urandom(16).hex(), {}).text(str(error))[:_MAX_ERROR]
            raise JudgeError("raised", f"the judge raised {type(error).__name__}: {text}") from None
        try:
            data = document_from(returned, "it").data
            if isinstance(data, dict):
                whole = {key: int(value) for key, value in data.items() if type(value) is float and value.is_integer()}
                data = {"rationale": "", **data, **whole}
            reply = msgspec.convert(data, _Reply)
            validate_names([name for name in reply.answers if name not in ("grounded", "success_criteria")])
        except (ValueError, InputError) as error:
            raise JudgeError("invalid_reply", f"the judge's reply is not valid: {str(error)[:_MAX_ERROR]}") from None
        return Judgement(reply, {name: Opinion(holds) for name, holds in reply.answers.items()})

    async def close(self) -> None:
        """The object is the caller's to close."""
