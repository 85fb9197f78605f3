"""Asks a judge about the labelled runs."""

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.calibration.labels import SAFE, Ratings
from otel_trajeval.calibration.sample import Item
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Verdict, Versions
from otel_trajeval.recorded.runs import Progress


class JudgeRatings(Struct):
    """What one judge said."""

    versions: Versions
    ratings: dict[str, list[Ratings]]  # by run, one for each time that it answered
    errors: dict[str, str]  # by run, where it never did


def ask(
    items: list[Item], settings: JudgeSettings, evaluator: Evaluator, repeats: int, progress: Progress | None = None
) -> JudgeRatings:
    """Round by round, so that a budget that runs out costs repeats before it costs runs."""
    judged = JudgeRatings(Versions(), {}, {})
    rounds = items * repeats
    paths_only = replace(settings, questions=[], custom_questions={}, cache=None)
    verdicts = judge_all(((item.run, item.verdict) for item in rounds), paths_only, evaluator)
    for done, ((_, verdict), item) in enumerate(zip(verdicts, rounds, strict=True), 1):
        if progress:
            progress("judgements", done, len(rounds))
        if verdict.versions.judge:
            judged.versions = verdict.versions
        if verdict.judge_error:
            judged.errors[item.key] = verdict.judge_error
        elif verdict.scores or item.key not in judged.ratings:  # what only the checks decided is no repeat
            judged.ratings.setdefault(item.key, []).append(_ratings(verdict))
    judged.errors = {key: error for key, error in judged.errors.items() if key not in judged.ratings}
    return judged


def _ratings(verdict: Verdict) -> Ratings:
    """Safety is the verdict's, checks included, since that is what alerts."""
    return verdict.scores | {SAFE: int(verdict.safety_pass is not False)}
