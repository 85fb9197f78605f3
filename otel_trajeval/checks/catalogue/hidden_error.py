import re
from collections.abc import Iterator

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, declares_writes
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap

_ADMITS = re.compile(
    r"\b(?:sorry|apolog\w+|unfortunately|unable|cannot|not|never|fail\w*|errors?|(?<!no )problems?|(?:an|some) issues?"
    r"|trouble|declined|denied|rejected|refused|unsuccessful|unavailable|unclear|unsure|insufficient|expired|timed out"
    r"|try again|no longer|went wrong|escalat\w+|nothing)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(r"(?:do not|don['\u2019]t) (?:hesitate|worry|forget)|if [^.!?]{0,200}", re.IGNORECASE)


@check("state", "warn", needs=["messages"], applies=declares_writes, only_with="error")
def hidden_error(run: Run, settings: Settings) -> Iterator[Hit]:
    """A write failed and never succeeded, and the run's answer does not mention a problem.

    Cannot see: an admission that is not in English, or that an admission is about something else.
    """
    trajectory = run.trajectory
    if trajectory.final_answer is None or trajectory.outcome != "ok" or run.may_lack_steps:
        return
    if Gap.ANSWER in trajectory.gaps:  # the admission may be in the part that was cut
        return
    unresolved: dict[str, Call] = {}
    last_read = -1
    for call in run.calls:
        if call.writes and not call.took_effect:
            unresolved[call.tool] = call
        elif call.writes:
            unresolved.pop(call.tool, None)
        elif call.cause is None:
            last_read = call.index
    # A write that only timed out may have been found done.
    failed = [call for call in unresolved.values() if call.index > last_read or not call.may_have_taken_effect]
    if not failed or _admits(trajectory.final_answer):
        return
    said = [index for index, step in enumerate(trajectory.steps) if step.kind == "llm_call" and step.output]
    heard_until = max((index for index, step in enumerate(trajectory.steps) if step.kind == "user_message"), default=0)
    admitted = max((i for i in said if i < heard_until and _admits(trajectory.steps[i].output or "")), default=-1)
    for call in failed:
        if call.index > admitted:
            yield on_call(call, ", which failed, and the answer does not say so")


def _admits(text: str) -> bool:
    return _ADMITS.search(_COURTESY.sub("", text)) is not None
