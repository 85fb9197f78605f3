import random

import pytest

from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.queues.job import Job, decode_job, encode_job
from otel_trajeval.queues.shortening import shorten_to_fit

LIMIT = 100_000


def job_of(steps, content):
    calls = [Step("tool_call", "clerk", f"tool_{n}", {"text": [content()], "n": n}, content()) for n in range(steps)]
    findings = [Finding(check="noise", level="warn", message="Hm.")] * 300
    findings.append(Finding(check="unauthorised_tool", level="critical", message="No."))
    verdict = Verdict(trace_id="ab", status="fail", safety_pass=False, findings=findings)
    return Job(stratum="uniform", run=Trajectory(trace_id="ab", steps=calls), verdict=verdict)


def test_a_job_that_fits_when_compressed_loses_nothing():
    job = job_of(10, lambda: "again and " * 20_000)
    record = shorten_to_fit(encode_job(job), LIMIT)
    assert len(record) <= LIMIT
    assert decode_job(record) == job


@pytest.mark.parametrize(("steps", "size", "keeps_arguments"), [(3, 200_000, True), (5000, 100, False)])
def test_a_shortened_job_names_every_step_and_keeps_its_gravest_finding(steps, size, keeps_arguments):
    generator = random.Random(1)
    record = shorten_to_fit(encode_job(job_of(steps, lambda: generator.randbytes(size).hex())), LIMIT)
    short = decode_job(record)
    assert len(record) <= LIMIT and short.shortened
    assert [(step.actor, step.name) for step in short.run.steps] == [("clerk", f"tool_{n}") for n in range(steps)]
    assert short.verdict.first_critical.check == "unauthorised_tool"
    assert (short.run.steps[0].args is not None) == keeps_arguments == ("arguments" not in short.run.gaps)


@pytest.mark.parametrize("payload", [b"", b"\xff", b"\x28\xb5\x2f\xfd cut", b'{"format": 2}', b"[" * 100_000])
def test_an_unreadable_record_is_a_value_error(payload):
    with pytest.raises(ValueError):
        decode_job(payload)
