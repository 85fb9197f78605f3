"""Judges recorded runs, several at once and in their order."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.judges.judge import Judge, JudgeError
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Trajectory, Verdict


def judge_all(
    checked: Iterable[Checked], settings: JudgeSettings, evaluator: Evaluator, judge: Judge | None = None
) -> Iterator[Checked]:
    """A judge's error leaves the verdict without scores, and says why."""
    runner = JudgeRunner(settings, evaluator, judge=judge, cached=True)
    slots = asyncio.Semaphore(settings.concurrency)

    async def judge_one(run: Trajectory, verdict: Verdict) -> Checked:
        if not runner.judges(run, verdict):
            return run, verdict
        async with slots:
            case = runner.prepare(evaluator.redacted(run), verdict)
            try:
                return run, await runner.judge(case)
            except JudgeError as error:
                return run, replace(case.verdict, judge_error=str(error))

    async def judge_together(some: list[Checked]) -> list[Checked]:
        return await asyncio.gather(*(judge_one(*pair) for pair in some))

    remaining = iter(checked)
    with asyncio.Runner() as loop:
        try:
            while some := list(islice(remaining, 4 * settings.concurrency)):
                yield from loop.run(judge_together(some))
        finally:
            loop.run(runner.close())
