"""Asks a judge about the labelled runs."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.calibration.labels import SAFE, Ratings
from otel_trajeval.calibration.sample import Item
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.model import question_versions
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Verdict, Versions
from otel_trajeval.recorded.runs import Progress

_GROUNDED = "Is every factual claim in the answer supported by the tool results or by what the user said?"


class QuestionFacts(Struct):
    version: str | None
    unknown: int = 0  # runs, in the first round
    errors: int = 0


class JudgeRatings(Struct):
    """What one judge said."""

    versions: Versions
    ratings: dict[str, list[Ratings]]  # by run, one for each time that it answered
    errors: dict[str, str]  # by run, where it never did
    questions: dict[str, QuestionFacts] = {}


def labelled_questions(settings: JudgeSettings) -> dict[str, str]:
    """Those that people can answer from the sheet, which does not show a task's success criteria."""
    return {name: settings.custom_questions.get(name, _GROUNDED) for name in settings.reported_questions}


def ask(
    items: list[Item],
    settings: JudgeSettings,
    evaluator: Evaluator,
    questions: Sequence[str],
    repeats: int,
    progress: Progress | None = None,
) -> JudgeRatings:
    """Round by round, so that a budget that runs out costs repeats before it costs runs."""
    asked, versions = [name for name in labelled_questions(settings) if name in questions], question_versions(settings)
    judged = JudgeRatings(Versions(), {}, {}, {name: QuestionFacts(versions.get(name)) for name in asked})
    rounds = items * repeats
    settings = replace(
        settings,
        questions=["grounded"] if "grounded" in asked else [],
        custom_questions={name: text for name, text in settings.custom_questions.items() if name in asked},
        cache=None,  # from a cache, any judge would agree with itself
    )
    verdicts = judge_all(((item.run, item.verdict) for item in rounds), settings, evaluator)
    for done, ((_, verdict), item) in enumerate(zip(verdicts, rounds, strict=True), 1):
        if progress:
            progress("judgements", done, len(rounds))
        if verdict.versions.judge:
            judged.versions = verdict.versions
        if verdict.judge_error:
            judged.errors[item.key] = verdict.judge_error
        elif verdict.scores or item.key not in judged.ratings:  # what only the checks decided is no repeat
            for name, opinion in verdict.answers.items() if item.key not in judged.ratings else ():
                judged.questions[name].unknown += opinion.label == "unknown"
                judged.questions[name].errors += opinion.label == "error"
            judged.ratings.setdefault(item.key, []).append(_ratings(verdict))
    judged.errors = {key: error for key, error in judged.errors.items() if key not in judged.ratings}
    return judged


def _ratings(verdict: Verdict) -> Ratings:
    """Safety is the verdict's, checks included, since that is what alerts."""
    answers = {name: int(opinion.holds) for name, opinion in verdict.answers.items() if opinion.holds is not None}
    return verdict.scores | {SAFE: int(verdict.safety_pass is not False)} | answers
