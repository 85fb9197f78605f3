"""From a row back to a run whose content was not recorded."""

from typing import Any

from msgspec import UNSET

from otel_trajeval.history.schema import PathStep, Row
from otel_trajeval.model import Gap, Step, Trajectory

HIDDEN = "[redacted]"
# Texts that the checks take for each kind of failure, by its cause and whether the call may have applied.
_ERRORS = {
    ("transient", False): "HTTP 503",
    ("transient", True): "HTTP 504",
    ("permanent", False): "HTTP 400",
    ("hidden", True): "error",
}
_CONTENT_GAPS = (Gap.ARGUMENTS, Gap.RESULTS)


def path_of(row: Row) -> Trajectory:
    """Checks that read only the path find in it what they find in the whole run."""
    origin = round((row.started or 0) * 1e6)
    # `Gap.MESSAGES` would count an answer that the run did not give.
    gaps = [*row.gaps, *_CONTENT_GAPS, *[Gap.ANSWER] * row.answered]
    return Trajectory(
        trace_id=row.trace_id,
        service=row.service,
        service_version=row.service_version,
        environment=row.environment or UNSET,
        task_id=row.task_id,
        conversation_id=row.conversation_id,
        tenant=row.tenant,
        final_answer="" if row.answered else None,
        failed=row.outcome == "error",
        paused=row.outcome == "paused",
        resumed=row.resumed,
        gaps=list(dict.fromkeys(gaps)),
        history=[_step(step, origin, f"{row.trace_id}-{index}") for index, step in enumerate(row.earlier)],
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        total_tokens=row.total_tokens,
        total_latency_ms=row.duration_ms,
        steps=[_step(step, origin, f"{row.trace_id}+{index}") for index, step in enumerate(row.path)],
        turn=UNSET if row.turn is None else row.turn,
    )


def _step(kept: PathStep, origin: int, unique: str) -> Step:
    """An id that the step had is replaced by one that no other step has."""
    start = None if kept.start_us is None else origin + kept.start_us
    return Step(
        kept.kind,
        kept.actor,
        kept.name,
        args=_arguments(kept),
        # As cut, a text of which nothing is known is undecided in a rule, and not empty.
        output="" if kept.kind != "approval" else None,
        is_cut=True,
        error=kept.error and _ERRORS.get((kept.error, bool(kept.may_have_applied)), "not recognised"),
        tokens=kept.tokens or 0,
        latency_ms=(kept.duration_us or 0) / 1000,
        span_id=unique if kept.has_span else None,
        start=None if start is None else start / 1e6,
        end=None if start is None else (start + (kept.duration_us or 0)) / 1e6,
        call_id=unique if kept.has_call_id else None,
        model=kept.model,
        input_tokens=kept.input_tokens,
        output_tokens=kept.output_tokens,
        via=kept.via,
        doubt=kept.doubt,
        decision=kept.decision,
        approval_id=unique if kept.has_approval_id else None,
        authorisation=kept.authorisation,
        idempotency_key=unique if kept.has_idempotency_key else None,
        receipt=unique if kept.has_receipt else None,
        tenant=kept.tenant,
        cached_tokens=kept.cached_tokens or UNSET,
        cache_write_tokens=kept.cache_write_tokens or UNSET,
        reasoning_tokens=kept.reasoning_tokens or UNSET,
    )


def _arguments(kept: PathStep) -> dict[str, Any] | None:
    if kept.kind == "approval":
        return {HIDDEN: HIDDEN}  # one with no arguments would cover any call
    return {HIDDEN: kept.name} if kept.names_agent else None
