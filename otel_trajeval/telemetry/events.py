"""Verdicts as `gen_ai.evaluation.result` log events."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import asdict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import (
    SEVERITY_NUMBER_ERROR,
    SEVERITY_NUMBER_INFO,
    SEVERITY_NUMBER_WARN,
    LogRecord,
)
from opentelemetry.sdk.resources import Resource

from otel_trajeval import __version__
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.otlp import OWN_SCOPE
from otel_trajeval.queues.job import Stratum
from otel_trajeval.telemetry.attributes import any_value, key_values
from otel_trajeval.telemetry.trace_context import id_fields, span_ids

_SEVERITY = {"critical": SEVERITY_NUMBER_ERROR, "fail": SEVERITY_NUMBER_ERROR, "warn": SEVERITY_NUMBER_WARN}
_LINK = "trajeval.console.url"
_SAMPLED = 1  # the W3C trace flag


class Events:
    """Collects events until `take`. One thread may use it."""

    def __init__(self, resource: Resource, console_url: str | None = None) -> None:
        self._resource, self._console_url = resource, console_url and console_url.rstrip("/")
        self._records: list[LogRecord] = []

    def take(self) -> bytes:
        """An OTLP logs export request, which is empty when there are none."""
        records, self._records = self._records, []
        if not records:
            return b""
        request = ExportLogsServiceRequest()
        resource = request.resource_logs.add(
            resource={"attributes": key_values(self._resource.attributes)}, schema_url=self._resource.schema_url
        )
        resource.scope_logs.add(scope={"name": OWN_SCOPE, "version": __version__}, log_records=records)
        return request.SerializeToString()

    def found(
        self, run: Trajectory, verdict: Verdict, findings: Iterable[Finding], withdrawals: Sequence[str] = ()
    ) -> None:
        """`withdrawals` has a finding's identity for each time that it has been withdrawn from this run."""
        for finding in findings:
            details = {
                "gen_ai.evaluation.score.label": finding.level,
                "gen_ai.evaluation.explanation": finding.message,
                "gen_ai.agent.name": finding.agent,
                "gen_ai.tool.name": finding.tool,
                "trajeval.shadow_level": finding.shadow,
                "trajeval.steps": finding.steps[:100] or None,
            }
            self._emit(
                run, verdict, finding.check, details, finding, _key(finding, withdrawals.count(finding.identity))
            )

    def withdrew(
        self, run: Trajectory, verdict: Verdict, findings: Iterable[Finding], withdrawals: Sequence[str]
    ) -> None:
        """`withdrawals` is as for `found`, and includes these."""
        for finding in findings:
            key = _key(finding, withdrawals.count(finding.identity) - 1)
            details = {
                "gen_ai.evaluation.score.label": "withdrawn",
                "gen_ai.evaluation.explanation": f"spans that arrived late disprove this finding: {finding.message}",
                "gen_ai.agent.name": finding.agent,
                "gen_ai.tool.name": finding.tool,
                "trajeval.withdrawn.uid": _uid(run, key),
                "trajeval.withdrawn.check": finding.check,
                "trajeval.withdrawn.level": finding.level,
                "trajeval.status": verdict.status,
            }
            self._emit(run, verdict, "trajectory.withdrawal", details, key=f"withdrawal of {key}")

    def checked(self, run: Trajectory, verdict: Verdict) -> None:
        self._emit(run, verdict, "trajectory.checks", {"gen_ai.evaluation.score.label": verdict.status})

    def judged(self, run: Trajectory, verdict: Verdict, stratum: Stratum, rate: float) -> None:
        shared = {
            "trajeval.sample_rate": float(rate),
            "trajeval.stratum": stratum,
            "trajeval.golden": verdict.golden,
        }
        for axis, score in verdict.scores.items():
            self._emit(run, verdict, axis, {**shared, "gen_ai.evaluation.score.value": float(score)})
        overall = {
            "gen_ai.evaluation.score.label": verdict.status,
            "gen_ai.evaluation.explanation": verdict.rationale,
            "trajeval.safety_pass": verdict.safety_pass,
            "trajeval.task_success": verdict.task_success,
            "trajeval.shortened": verdict.shortened or None,
        }
        if verdict.comparison:
            overall |= {f"trajeval.comparison.{key}": value for key, value in asdict(verdict.comparison).items()}
        for question, opinion in verdict.answers.items():
            reply = {
                "gen_ai.evaluation.score.label": opinion.label,
                "gen_ai.evaluation.explanation": opinion.rationale or opinion.error,
                "trajeval.version.question": opinion.version or None,
            }
            self._emit(run, verdict, f"trajectory.{question}", shared | reply)
        for number, issue in enumerate(verdict.issues or ()):
            named = {
                "gen_ai.evaluation.score.label": issue.category,
                "gen_ai.evaluation.explanation": issue.message,
                "trajeval.steps": None if issue.step is None else [issue.step],
            }
            self._emit(run, verdict, "trajectory.issue", shared | named, key=f"trajectory.issue#{number}")
        self._emit(run, verdict, "trajectory", shared | overall)

    def judge_failed(self, run: Trajectory, verdict: Verdict, kind: str, message: str) -> None:
        self._emit(run, verdict, "trajectory.judge", {"error.type": kind, "gen_ai.evaluation.explanation": message})

    def changed(self, example: Trajectory, details: dict[str, Any]) -> None:
        """Of a service's behaviour. It points at one run that shows the change."""
        scope = {"service": example.service, "version": example.service_version}
        details = details | {_LINK: self._link(f"changes?{urlencode({k: v for k, v in scope.items() if v})}")}
        self._emit(
            example, Verdict(trace_id=example.trace_id, status="pass", safety_pass=None), "trajectory.change", details
        )

    def _link(self, view: str) -> str | None:
        return self._console_url and f"{self._console_url}/#/{view}"

    def _emit(
        self,
        run: Trajectory,
        verdict: Verdict,
        name: str,
        details: dict[str, Any],
        finding: Finding | None = None,
        key: str = "",
    ) -> None:
        attributes = {
            "gen_ai.evaluation.name": name,
            "log.record.uid": _uid(run, key or name),
            "gen_ai.conversation.id": verdict.conversation_id,
            "trajeval.service.name": run.service,
            "trajeval.service.version": run.service_version,
            "trajeval.tenant.id": verdict.tenant,
            "trajeval.task.id": verdict.task_id,
            _LINK: self._link(f"run/{run.trace_id}"),
            **{f"trajeval.version.{part}": version for part, version in asdict(verdict.versions).items()},
            **details,
        }
        now = time.time_ns()
        record = LogRecord(
            event_name="gen_ai.evaluation.result",
            time_unix_nano=now,
            observed_time_unix_nano=now,
            **id_fields(span_ids(run, finding)),
            flags=_SAMPLED,
            severity_number=_SEVERITY.get(finding.level if finding else "", SEVERITY_NUMBER_INFO),
            body=any_value(None),
            attributes=key_values({key: value for key, value in attributes.items() if value is not None}),
        )
        self._records.append(record)


def _key(finding: Finding, times_withdrawn: int) -> str:
    """A finding that returns needs a new id, or consumers would drop it as a repeat."""
    return f"{finding.identity}#{times_withdrawn}" if times_withdrawn else finding.identity


def _uid(run: Trajectory, key: str) -> str:
    return hashlib.sha256(f"{run.trace_id}:{key}".encode()).hexdigest()[:32]
