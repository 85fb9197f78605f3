"""Reads a configuration in the Collector's format."""

from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.config.console import ConsoleSettings
from otel_trajeval.config.credentials import Credentials
from otel_trajeval.config.environment import ExpandingChecker
from otel_trajeval.config.settings import (
    GuardServerSettings,
    HealthSettings,
    KafkaReceiverSettings,
    MemoryLimiterSettings,
    ProcessorSettings,
)
from otel_trajeval.documents import Checker, Endpoint, Place, read_document
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.exporters.debug import DebugSettings
from otel_trajeval.exporters.exporter import PushSettings, Signal
from otel_trajeval.exporters.file import FileSettings
from otel_trajeval.exporters.otlp_grpc import OtlpGrpcSettings
from otel_trajeval.exporters.otlp_http import OtlpHttpSettings
from otel_trajeval.exporters.prometheus_settings import PrometheusSettings
from otel_trajeval.model import InputError
from otel_trajeval.network.oauth import OAuthSettings
from otel_trajeval.network.tokens import BearerSettings
from otel_trajeval.queues.settings import KafkaClientSettings
from otel_trajeval.receivers.otlp import OtlpSettings

COMPONENTS: dict[str, dict[str, type]] = {
    "receivers": {"otlp": OtlpSettings, "kafka": KafkaReceiverSettings},
    "processors": {"trajeval": ProcessorSettings, "memory_limiter": MemoryLimiterSettings},
    "exporters": {
        "prometheus": PrometheusSettings,
        "otlp_grpc": OtlpGrpcSettings,
        "otlp_http": OtlpHttpSettings,
        "file": FileSettings,
        "debug": DebugSettings,
        # The Collector's earlier names.
        "otlp": OtlpGrpcSettings,
        "otlphttp": OtlpHttpSettings,
    },
    "extensions": {
        "health_check": HealthSettings,
        "console": ConsoleSettings,
        "guard": GuardServerSettings,
        "bearertokenauth": BearerSettings,
        "oauth2client": OAuthSettings,
    },
}


class _Pipeline(Struct):
    receivers: list[str] = []
    processors: list[str] = []
    exporters: list[str] = []


class _Logs(Struct, frozen=True):
    level: Literal["debug", "info", "warn", "error", "DEBUG", "INFO", "WARN", "ERROR"] = "info"


class _Telemetry(Struct, frozen=True):
    logs: _Logs = _Logs()


class _Service(Struct, frozen=True):
    pipelines: dict[str, _Pipeline] = {}
    extensions: list[str] = []
    telemetry: _Telemetry = _Telemetry()


class _File(Struct):
    receivers: dict[str, Any] = {}
    processors: dict[str, Any] = {}
    exporters: dict[str, Any] = {}
    extensions: dict[str, Any] = {}
    service: _Service = _Service()


class Config(Struct):
    """Only the components that a pipeline uses."""

    processor: ProcessorSettings
    evaluator: Evaluator
    log_level: str
    receivers: dict[str, OtlpSettings] = {}
    kafka_receiver: KafkaReceiverSettings | None = None
    health: HealthSettings | None = None
    guard: GuardServerSettings | None = None
    memory_limiter: MemoryLimiterSettings | None = None
    scrape_endpoints: dict[str, PrometheusSettings] = {}
    exporters: dict[str, PushSettings] = {}
    routes: dict[Signal, list[str]] = {}  # the exporters that each signal is pushed to
    path: Path = Path()  # of its file
    console: ConsoleSettings = ConsoleSettings()
    serves_console: bool = False  # within `serve`
    console_url: str | None = None  # that events link to

    @property
    def endpoints(self) -> list[Endpoint]:
        receiving = [endpoint for receiver in self.receivers.values() for endpoint in receiver.endpoints]
        return receiving + [
            each.endpoint for each in (*self.scrape_endpoints.values(), self.health, self.guard) if each
        ]

    @property
    def forwards_kept_traces(self) -> bool:
        return self.processor.forward == "kept" and bool(self.routes.get("traces"))

    @property
    def adds_verdict_spans(self) -> bool:
        return self.processor.verdict_spans and bool(self.routes.get("traces"))

    def for_checker(self) -> "Config":
        """What a process that only checks runs is sent."""
        kept = ("routes", "exporters", "kafka_receiver", "console_url")
        return Config(self.processor, self.evaluator, self.log_level, **{name: getattr(self, name) for name in kept})

    def for_worker(self) -> "Config":
        """No receiver, and no exporter that only traces go to."""
        routes = {signal: names for signal, names in self.routes.items() if signal != "traces"}
        exporters = {name: self.exporters[name] for names in routes.values() for name in names}
        return replace(self, receivers={}, kafka_receiver=None, guard=None, routes=routes, exporters=exporters)


def load_config(path: Path, *, needs_pipelines: bool = True) -> Config:
    """Raises `InputError` with every mistake in the file, its policy and its goldens."""
    checker = ExpandingChecker(read_document(path))
    file = checker.convert(checker.expand(checker.document.data), _File) or _File()
    defined = {section: _components(section, getattr(file, section), checker) for section in COMPONENTS}
    ours = [settings for name, settings in defined["processors"].items() if _type_of(name) == "trajeval"]
    if len(ours) > 1:
        checker.report(("processors",), "only one trajeval processor can run in a process")
    processor = next(iter(ours), None) or ProcessorSettings()
    if processor.storage is ProcessorSettings().storage:
        processor = replace(processor, storage=path.parent / processor.storage)
    processor = replace(processor, history=processor.history.located(path.parent, processor.storage))
    try:
        evaluator = Evaluator.load(processor.policy, processor.goldens)
    except InputError as error:
        checker.problems += error.problems
        evaluator = Evaluator.load()

    evaluator.hash_key = processor.hash_key or ""
    config = Config(processor, evaluator, file.service.telemetry.logs.level.upper(), path=path.absolute())
    wiring = _Wiring(config, defined, checker)
    for name, pipeline in file.service.pipelines.items():
        wiring.add_pipeline(name, pipeline)
    wiring.add_receivers()
    wiring.add_extensions(file.service.extensions)
    credentials = Credentials(config.receivers, config.exporters | config.scrape_endpoints, checker)
    for name, each in defined["extensions"].items():
        if config.guard and each is config.guard:
            credentials.add_server(("extensions", name), each)
    if console := wiring.add_console(file.service.extensions):
        credentials.add_server(console, config.console, is_started=config.serves_console)
    credentials.link(defined["extensions"], file.service.extensions)
    credentials.link_kafka(_kafka_clients(config, defined), defined["extensions"], file.service.extensions)
    # A worker or a command that shares the file may have no right to the receivers' keys.
    if needs_pipelines:
        credentials.verify()
    if needs_pipelines and not any(_type_of(name) == "traces" for name in file.service.pipelines):
        checker.report(("service", "pipelines"), "needs a traces pipeline with a receiver and the trajeval processor")
    config.console = config.console.guarded_like(
        server for receiver in config.receivers.values() for server in receiver.servers.values()
    )
    if console and config.console.is_exposed:
        remedy = "set `auth` or `tls.client_ca_file`; or `anonymous: true`, if something else decides who reaches it"
        checker.report(console, f"would show runs to anyone who can reach {config.console.endpoint}; {remedy}")
    ports = [endpoint.port for endpoint in config.endpoints if endpoint.port and config.endpoints.count(endpoint) > 1]
    if ports:
        checker.report((), f"two components listen on port {ports[0]}")
    checker.finish()
    return config


def _kafka_clients(config: Config, defined: dict[str, dict[str, Any]]) -> dict[Place, KafkaClientSettings]:
    clients: dict[Place, KafkaClientSettings] = {}
    for name, each in defined["receivers"].items():
        if isinstance(each, KafkaReceiverSettings) and each is config.kafka_receiver:
            clients["receivers", name] = each
    for name, each in defined["processors"].items():
        if isinstance(each, ProcessorSettings) and each.queue.kafka:
            clients["processors", name, "queue", "kafka"] = each.queue.kafka
    return clients


def _type_of(component: str) -> str:
    return component.partition("/")[0]


def _components(section: str, entries: dict[str, Any], checker: Checker) -> dict[str, Any]:
    """A broken component is None, so that a pipeline that names it adds no second error."""
    built: dict[str, Any] = dict.fromkeys(entries)
    for name, entry in entries.items():
        if kind := COMPONENTS[section].get(_type_of(name)):
            built[name] = checker.convert(entry, kind, (section, name))
        else:
            checker.report_unknown((section, name), f"{section[:-1]} type", _type_of(name), COMPONENTS[section])
    return built


class _Wiring:
    def __init__(self, config: Config, defined: dict[str, dict[str, Any]], checker: Checker) -> None:
        self._config, self._defined, self._checker = config, defined, checker
        self._receivers: dict[str, Any] = {}

    def resolve(self, place: Place, names: list[str], section: str) -> dict[str, Any]:
        defined = self._defined[section]
        for index, name in enumerate(names):
            if name not in defined:
                self._checker.report_unknown((*place, index), section[:-1], name, defined)
        return {name: defined[name] for name in names if defined.get(name) is not None}

    def add_extensions(self, names: list[str]) -> None:
        extensions = self.resolve(("service", "extensions"), names, "extensions")
        enabled = [each for each in extensions.values() if isinstance(each, HealthSettings)]
        if len(enabled) > 1:
            self._checker.report(("service", "extensions"), "only one health_check can run in a process")
        self._config.health = enabled[0] if enabled else None
        guards = [each for each in extensions.values() if isinstance(each, GuardServerSettings)]
        if len(guards) > 1:
            self._checker.report(("service", "extensions"), "only one guard can run in a process")
        self._config.guard = guards[0] if guards else None

    def add_console(self, enabled: list[str]) -> Place | None:
        """It is on unless the file defines it and does not enable it. Returns where it is defined."""
        config = self._config
        defined = {name: each for name, each in self._defined["extensions"].items() if _type_of(name) == "console"}
        if len(defined) > 1:
            self._checker.report(("extensions",), "only one console can run in a process")
        name = next(iter(defined), "")
        config.console = defined.get(name) or config.console
        config.serves_console = name in enabled if name else config.processor.history.enabled
        config.console_url = config.console.external_url
        return ("extensions", name) if name else None

    def add_receivers(self) -> None:
        """Those that the pipelines named."""
        config = self._config
        for name, settings in self._receivers.items():
            if isinstance(settings, OtlpSettings):
                config.receivers[name] = settings
                continue
            if len(self._receivers) > 1:
                self._checker.report(("receivers", name), "a kafka receiver must be the only receiver of its process")
            if config.processor.queue.redis is None:
                self._checker.report(("receivers", name), "needs queue.redis in the processor, to hand runs over")
            config.kafka_receiver = settings
            # The topic is the journal.
            config.processor = replace(config.processor, journal=replace(config.processor.journal, enabled=False))

    def add_pipeline(self, name: str, pipeline: _Pipeline) -> None:
        place, report = ("service", "pipelines", name), self._checker.report
        signal: Signal | None = next((signal for signal in get_args(Signal) if signal == _type_of(name)), None)
        if signal is None:
            self._checker.report_unknown(place, "signal", _type_of(name), get_args(Signal))
            return
        # The processor feeds metrics and logs pipelines as a connector does.
        outside = [receiver for receiver in pipeline.receivers if _type_of(receiver) != "trajeval"]
        fed_by_us = len(outside) < len(pipeline.receivers)
        self._receivers |= self.resolve((*place, "receivers"), outside, "receivers")
        for processor in self.resolve((*place, "processors"), pipeline.processors, "processors").values():
            if isinstance(processor, MemoryLimiterSettings):
                if self._config.memory_limiter not in (None, processor):
                    report((*place, "processors"), "only one memory_limiter can run in a process")
                self._config.memory_limiter = processor
        is_evaluated = any(_type_of(name) != "memory_limiter" for name in pipeline.processors)
        if signal == "traces" and (fed_by_us or not outside or not is_evaluated):
            report(place, "a traces pipeline needs `receivers: [otlp]` and `processors: [trajeval]`")
        elif signal != "traces" and pipeline.exporters and not fed_by_us:
            report((*place, "receivers"), f"trajeval exports only its own {signal}; use `receivers: [trajeval]`")
        elif signal == "metrics" and outside:
            report((*place, "receivers"), "trajeval receives no metrics; use `receivers: [trajeval]`")

        for exporter, settings in self.resolve((*place, "exporters"), pipeline.exporters, "exporters").items():
            if isinstance(settings, PrometheusSettings):
                if signal != "metrics":
                    report((*place, "exporters"), f"{exporter} exports only metrics")
                self._config.scrape_endpoints[exporter] = settings
            elif isinstance(settings, OtlpHttpSettings) and not settings.url_for(signal):
                report((*place, "exporters"), f"{exporter} has neither endpoint nor {signal}_endpoint")
            elif exporter not in self._config.routes.setdefault(signal, []):
                self._config.exporters[exporter] = settings
                self._config.routes[signal].append(exporter)
