"""The settings of the components that make up the service. Receivers and exporters keep their own."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from otel_trajeval.assembly import AssemblySettings, SamplingSettings
from otel_trajeval.documents import ByteSize, Duration, Endpoint, Secret
from otel_trajeval.history.settings import HistorySettings
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.network import ServerSettings
from otel_trajeval.queues.settings import KafkaClientSettings, QueueSettings
from otel_trajeval.storage.journal import JournalSettings
from otel_trajeval.storage.recent import RecentSettings


class KafkaTraces(Struct, frozen=True):
    topics: list[str] = field(default_factory=lambda: ["otlp_spans"])
    encoding: Literal["otlp_proto"] = "otlp_proto"

    def __post_init__(self) -> None:
        if not self.topics:
            raise ValueError("topics needs at least one name")


class KafkaReceiverSettings(KafkaClientSettings, frozen=True, kw_only=True):
    traces: KafkaTraces = field(default_factory=KafkaTraces)
    group_id: str = "trajeval"
    initial_offset: Literal["earliest"] = "earliest"  # the Collector's `latest` would skip what is waiting


class HealthSettings(Struct, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:13133")
    path: str = "/"
    stall_timeout: Duration = Duration(600)

    def __post_init__(self) -> None:
        if not self.path.startswith("/"):
            raise ValueError("path must start with /")


class GuardServerSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:8471")
    max_request_body_size: ByteSize = ByteSize(16 << 20)


class MemoryLimiterSettings(Struct, frozen=True):
    check_interval: Duration = Duration(1)
    limit_mib: Annotated[int, Meta(ge=0)] = 0
    spike_limit_mib: Annotated[int, Meta(ge=0)] = 0
    limit_percentage: Annotated[int, Meta(ge=0, le=100)] = 0
    spike_limit_percentage: Annotated[int, Meta(ge=0, le=100)] = 0
    min_gc_interval_when_soft_limited: Duration = Duration(10)
    min_gc_interval_when_hard_limited: Duration = Duration(0)

    def __post_init__(self) -> None:
        if not self.check_interval:
            raise ValueError("check_interval must be above 0")
        if not (self.limit_mib or self.limit_percentage):
            raise ValueError("needs limit_mib or limit_percentage")
        if 0 < self.limit_mib <= self.spike_limit_mib or 0 < self.limit_percentage <= self.spike_limit_percentage:
            raise ValueError("the spike limit must be under the limit")

    def limits(self, available: int) -> tuple[float, float]:
        """The soft and the hard one, in bytes."""
        hard, spike = float(self.limit_mib << 20), float(self.spike_limit_mib << 20)
        if not hard:
            hard, spike = available * self.limit_percentage / 100, available * self.spike_limit_percentage / 100
        return hard - (spike or hard / 5), hard


class ChangesSettings(Struct, frozen=True):
    enabled: bool = True
    interval: Duration = Duration(300)

    def __post_init__(self) -> None:
        if self.interval < 0.1:
            raise ValueError("interval must be at least 100ms; `enabled: false` switches change detection off")


class ProcessorSettings(Struct, frozen=True):
    policy: Path | None = None
    goldens: Path | None = None
    storage: Path = Path(".trajeval")
    processes: Annotated[int, Meta(ge=1, le=256)] = 1
    journal: JournalSettings = JournalSettings()
    history: HistorySettings = HistorySettings()
    changes: ChangesSettings = ChangesSettings()
    recent: RecentSettings = RecentSettings()
    assembly: AssemblySettings = AssemblySettings()
    sampling: SamplingSettings = SamplingSettings()
    judge: JudgeSettings | None = None
    queue: QueueSettings = QueueSettings()
    hash_key: Secret | None = None
    policy_reload_interval: Duration = Duration(5)
    forward: Literal["kept", "all"] = "kept"
    verdict_spans: bool = False
    events: Literal["findings", "all"] = "findings"
    metrics_flush_interval: Duration = Duration(10)
    metrics_expiration: Duration = Duration(24 * 3600)
    shutdown_timeout: Duration = Duration(20)

    def __post_init__(self) -> None:
        if not self.metrics_expiration:
            raise ValueError("metrics_expiration must be above 0")

    @property
    def judging(self) -> JudgeSettings:
        return self.judge or JudgeSettings()
