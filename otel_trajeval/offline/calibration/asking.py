"""Asks a judge about the labelled runs."""

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Verdict, Versions
from otel_trajeval.offline.calibration.labels import SAFE, Ratings
from otel_trajeval.offline.calibration.sample import Item
from otel_trajeval.offline.judging import judge_all
from otel_trajeval.offline.runs import Progress


class Sitting(Struct):
    """What one judge said."""

    versions: Versions
    ratings: dict[str, list[Ratings]]  # by run, one for each time that it answered
    errors: dict[str, str]  # by run, where it never did


def ask(
    items: list[Item], settings: JudgeSettings, evaluator: Evaluator, repeats: int, progress: Progress | None = None
) -> Sitting:
    """Round by round, so that a budget that runs out costs repeats before it costs runs."""
    sitting = Sitting(Versions(), {}, {})
    rounds = items * repeats
    paths_only = replace(settings, questions=[])
    judged = judge_all(((item.run, item.verdict) for item in rounds), paths_only, evaluator)
    for done, ((_, verdict), item) in enumerate(zip(judged, rounds, strict=True), 1):
        if progress:
            progress("judgements", done, len(rounds))
        if verdict.versions.judge:
            sitting.versions = verdict.versions
        if verdict.judge_error:
            sitting.errors[item.key] = verdict.judge_error
        elif verdict.scores or item.key not in sitting.ratings:  # what only the checks decided is no repeat
            sitting.ratings.setdefault(item.key, []).append(_ratings(verdict))
    sitting.errors = {key: error for key, error in sitting.errors.items() if key not in sitting.ratings}
    return sitting


def _ratings(verdict: Verdict) -> Ratings:
    """Safety is the verdict's, checks included, since that is what alerts."""
    return verdict.scores | {SAFE: int(verdict.safety_pass is not False)}
