"""Records the spans and events that this process's OpenTelemetry SDK emits."""

from importlib import import_module
from importlib.metadata import distribution
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import split
from otel_trajeval.recorded.traces import Traces
from otel_trajeval.telemetry.attributes import any_value, key_values

# OpenTelemetry 1.46 renamed its logs modules. In every release an entry point names the SDK's, and the API's matches.
_SDK_LOGGER_PROVIDER = distribution("opentelemetry-sdk").entry_points["sdk_logger_provider"]
logs = import_module(_SDK_LOGGER_PROVIDER.module.replace(".sdk.", "."))


class Recorder(SpanProcessor):
    """A provider cannot give a processor up, so one recorder serves every test, and keeps nothing between them."""

    def __init__(self) -> None:
        self._spans: list[ReadableSpan] = []
        self._events = _Events()
        self._watched: WeakValueDictionary[int, Any] = WeakValueDictionary()  # by id, as Logfire's cannot be hashed

    def start(self) -> None:
        """Joins the global providers, and installs them where there are none."""
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider(ALWAYS_ON))
        if not self.watch(logs.get_logger_provider()):
            logs.set_logger_provider(_SDK_LOGGER_PROVIDER.load()())
        for provider in (trace.get_tracer_provider(), logs.get_logger_provider()):
            self.watch(provider)
        self._events.is_recording = True

    def watch(self, provider: Any) -> bool:
        """False for one that takes no processor."""
        if id(provider) not in self._watched:
            if hasattr(provider, "add_span_processor"):
                provider.add_span_processor(self)
            elif hasattr(provider, "add_log_record_processor"):
                provider.add_log_record_processor(self._events)
            else:
                return False
            self._watched[id(provider)] = provider
        return True

    def on_end(self, span: ReadableSpan) -> None:
        if self._events.is_recording:
            self._spans.append(span)

    def clear(self) -> None:
        self._spans.clear()
        self._events.records.clear()

    def stop(self) -> None:
        self._events.is_recording = False
        self.clear()

    @property
    def span_count(self) -> int:
        return len(self._spans)

    def runs(self, evaluator: Evaluator) -> list[Trajectory]:
        spans = split("traces", encode_spans(list(self._spans)).SerializeToString())
        events = split("logs", self._events.encoded())
        # The test itself may run in a span, which cannot have ended yet.
        current = trace.get_current_span().get_span_context()
        caller = current.span_id.to_bytes(8) if current.is_valid else None
        with Traces(spans.fragments + events.fragments) as traces:
            return [*filter(None, traces.read(evaluator, caller=caller))]


class _Events:
    """A log record processor. It has no base class, because the SDK's is public only from 1.46."""

    def __init__(self) -> None:
        self.is_recording = False
        self.records: list[Any] = []

    def enabled(self, *_: Any, **__: Any) -> bool:
        return self.is_recording

    def on_emit(self, emitted: Any) -> None:
        if self.is_recording:
            self.records.append(emitted.log_record)

    def force_flush(self, *_: Any, **__: Any) -> bool:
        return True

    def shutdown(self, *_: Any, **__: Any) -> None:
        """One provider's end is not the others'."""

    def encoded(self) -> bytes:
        """An OTLP export request, with the fields that runs are read from."""
        request = ExportLogsServiceRequest()
        scope = request.resource_logs.add().scope_logs.add()
        for record in list(self.records):
            if record.trace_id and record.span_id:
                scope.log_records.add(
                    trace_id=record.trace_id.to_bytes(16),
                    span_id=record.span_id.to_bytes(8),
                    time_unix_nano=record.timestamp,
                    observed_time_unix_nano=record.observed_timestamp,
                    event_name=record.event_name,
                    body=any_value(record.body),
                    attributes=key_values(record.attributes or {}),
                )
        return request.SerializeToString()


RECORDER = Recorder()
