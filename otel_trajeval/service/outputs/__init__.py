"""What follows from a verdict. An output is one file here, and one line in `build_outputs`."""

from opentelemetry.sdk.resources import Resource

from otel_trajeval.config.loading import Config
from otel_trajeval.service.outputs.events import EventsOutput
from otel_trajeval.service.outputs.handover import HandoverOutput
from otel_trajeval.service.outputs.history import HistoryOutput
from otel_trajeval.service.outputs.judge import JudgeOutput
from otel_trajeval.service.outputs.output import Output, Report
from otel_trajeval.service.outputs.traces import TracesOutput
from otel_trajeval.service.outputs.verdict_spans import VerdictSpansOutput
from otel_trajeval.telemetry.events import Events

__all__ = ["Output", "Report", "build_outputs"]


def build_outputs(config: Config, resource: Resource) -> list[Output]:
    outputs = [
        HistoryOutput(config) if config.processor.history.enabled else None,
        EventsOutput(config, Events(resource, config.console_url)) if config.routes.get("logs") else None,
        JudgeOutput(config),
        TracesOutput(config) if config.forwards_kept_traces else None,
        VerdictSpansOutput(config) if config.adds_verdict_spans else None,
        HandoverOutput() if config.kafka_receiver else None,
    ]
    return [output for output in outputs if output]
