"""Fits a job into a record. Content is shortened, and no step is removed."""

from typing import Any

from cramjam import zstd
from msgspec.structs import replace

from otel_trajeval.model import Step
from otel_trajeval.model.trajectory import Gap
from otel_trajeval.queues.job import Job, decode_job, encode_job

_WIDTHS = (20_000, 2000, 200, 0)
_MAX_FINDINGS = 200


def shorten_to_fit(payload: bytes, max_size: int) -> bytes:
    """It stays larger than `max_size` only when the names of its steps alone are."""
    if len(payload) <= max_size:
        return payload
    # Kafka's own compression comes after the client's check of a record's size.
    packed = bytes(zstd.compress(payload))
    for width in _WIDTHS:
        if len(packed) <= max_size:
            break
        packed = bytes(zstd.compress(encode_job(_shortened(decode_job(payload), width))))
    return packed


def _shortened(job: Job, width: int) -> Job:
    run, verdict = job.run, job.verdict
    run = replace(
        run,
        steps=[_short_step(step, width) for step in run.steps],
        history=[],
        query=_clip(run.query, max(width, 1000)),
        final_answer=_clip(run.final_answer, max(width, 1000)),
        gaps=run.gaps if width else list(dict.fromkeys([*run.gaps, Gap.ARGUMENTS, Gap.RESULTS])),
    )
    by_severity = sorted(verdict.findings, key=lambda finding: (finding.level != "critical", not finding.fails))
    findings = [replace(finding, message=_clip(finding.message, 500)) for finding in by_severity[:_MAX_FINDINGS]]
    return replace(job, run=run, verdict=replace(verdict, findings=findings), shortened=True)


def _short_step(step: Step, width: int) -> Step:
    if not width:
        return Step(step.kind, _clip(step.actor, 200), _clip(step.name, 200), error=_clip(step.error, 40))
    return replace(step, args=_clip(step.args, width), output=_clip(step.output, width), error=_clip(step.error, width))


def _clip(value: Any, width: int) -> Any:
    if isinstance(value, dict):
        return {key: _clip(item, width) for key, item in value.items()}
    if isinstance(value, list):
        return [_clip(item, width) for item in value]
    if isinstance(value, str) and len(value) > width:
        return f"{value[:width]}… [{len(value) - width:,} more characters]"
    return value
