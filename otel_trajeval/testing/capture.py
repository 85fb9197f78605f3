"""Records the spans and events that this process's OpenTelemetry SDK emits."""

from typing import Any
from weakref import WeakSet

from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import split
from otel_trajeval.recorded.traces import Traces


class Recorder(SpanProcessor):
    """A provider cannot give a processor up, so one recorder serves every test, and keeps nothing between them."""

    def __init__(self) -> None:
        self._spans: list[ReadableSpan] = []
        self._events = _Events()
        self._watched: WeakSet[Any] = WeakSet()

    def start(self) -> None:
        """Joins the global providers, and installs them where there are none."""
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider(ALWAYS_ON))
        if type(logs.get_logger_provider()).__name__ == "ProxyLoggerProvider":  # the API keeps that class private
            logs.set_logger_provider(LoggerProvider())
        for provider in (trace.get_tracer_provider(), logs.get_logger_provider()):
            self.watch(provider)
        self._events.is_recording = True

    def watch(self, provider: Any) -> bool:
        """False for one that takes no processor."""
        if provider not in self._watched:
            if hasattr(provider, "add_span_processor"):
                provider.add_span_processor(self)
            elif hasattr(provider, "add_log_record_processor"):
                provider.add_log_record_processor(SimpleLogRecordProcessor(self._events))
            else:
                return False
            self._watched.add(provider)
        return True

    def on_end(self, span: ReadableSpan) -> None:
        if self._events.is_recording:
            self._spans.append(span)

    def clear(self) -> None:
        self._spans.clear()
        self._events.clear()

    def stop(self) -> None:
        self._events.is_recording = False
        self.clear()

    @property
    def span_count(self) -> int:
        return len(self._spans)

    def runs(self, evaluator: Evaluator) -> list[Trajectory]:
        spans = split("traces", encode_spans(list(self._spans)).SerializeToString())
        events = split("logs", encode_logs(self._events.get_finished_logs()).SerializeToString())
        # The test itself may run in a span, which cannot have ended yet.
        current = trace.get_current_span().get_span_context()
        caller = current.span_id.to_bytes(8) if current.is_valid else None
        with Traces(spans.fragments + events.fragments) as traces:
            return [*filter(None, traces.read(evaluator, caller=caller))]


class _Events(InMemoryLogRecordExporter):
    is_recording = False

    def export(self, batch: Any) -> Any:
        return super().export(batch if self.is_recording else [])

    def shutdown(self, *_: Any, **__: Any) -> None:
        """One provider's end is not the others'."""


RECORDER = Recorder()
