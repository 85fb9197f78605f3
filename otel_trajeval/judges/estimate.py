"""What a day of judging would cost."""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import Struct

from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.judges.budget import SECONDS, amounts
from otel_trajeval.judges.judge import Case, Usage
from otel_trajeval.judges.model import questions_for
from otel_trajeval.judges.prompt import path_evidence, question_evidence
from otel_trajeval.judges.rubric import QUESTIONS, custom_question, scores_rubric
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.judges.settings import JudgeSettings

CHARS_PER_TOKEN = 3.5
ASSUMED_EVIDENCE = 10_000  # characters
REPLY_TOKENS = 200
_MAX_EXAMPLES = 500


class Estimate(Struct, rename={"tokens_per_run": "tokens_a_run"}):
    judged_runs: int
    tokens_per_run: int
    tokens: int
    cost: float | None
    budget_share: float  # of the sampled runs, how many the budget covers under even traffic
    measured_runs: int  # 0 when a run's size is assumed


def estimate_cost(
    settings: JudgeSettings, evaluator: Evaluator, sampled_runs: float, examples: Iterable[Checked]
) -> Estimate:
    runner = JudgeRunner(settings, evaluator)
    cases = [runner.prepare(evaluator.redacted(run), verdict) for run, verdict in islice(examples, _MAX_EXAMPLES)]
    return daily_estimate(settings, sampled_runs, cases)


def daily_estimate(settings: JudgeSettings, sampled_runs: float, examples: Sequence[Case]) -> Estimate:
    if settings.provider == "reference":
        return Estimate(round(sampled_runs), 0, 0, 0, 1, 0)
    sizes = [_prompt_sizes(case, settings) for case in examples] or [_assumed_sizes(settings)]
    read = sum(map(sum, sizes)) / len(sizes) / CHARS_PER_TOKEN
    written = sum(map(len, sizes)) / len(sizes) * min(REPLY_TOKENS, settings.max_output_tokens)
    day = amounts(Usage(round(read * sampled_runs), round(written * sampled_runs)), settings.price)
    shares = [
        limit.amount * SECONDS["day"] / SECONDS[limit.period] / day[limit.unit]
        for limit in settings.budget.limits
        if day[limit.unit]
    ]
    cost = day["cost"] / 1e6 if settings.price else None
    return Estimate(round(sampled_runs), round(read + written), day["tokens"], cost, min([1, *shares]), len(examples))


def _prompt_sizes(case: Case, settings: JudgeSettings) -> list[int]:
    limit = settings.max_prompt_chars
    path = scores_rubric(settings.guidance, issues=settings.issues) + path_evidence(case, limit)[0]
    questions = questions_for(case, settings).items()
    return [len(path), *(len(system + question_evidence(case, name, limit)[0]) for name, system in questions)]


def _assumed_sizes(settings: JudgeSettings) -> list[int]:
    systems = [
        scores_rubric(settings.guidance, issues=settings.issues),
        *[QUESTIONS["grounded"]] * ("grounded" in settings.questions),
        *map(custom_question, settings.custom_questions.values()),
    ]
    return [len(system) + min(ASSUMED_EVIDENCE, settings.max_prompt_chars) for system in systems]
