"""The `trajeval` processor's settings."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from otel_trajeval.assembly import AssemblySettings, SamplingSettings
from otel_trajeval.documents import Duration, Secret
from otel_trajeval.judges.settings import JudgeSettings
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


class ProcessorSettings(Struct, frozen=True):
    policy: Path | None = None
    goldens: Path | None = None
    storage: Path = Path(".trajeval")
    journal: JournalSettings = JournalSettings()
    recent: RecentSettings = RecentSettings()
    assembly: AssemblySettings = AssemblySettings()
    sampling: SamplingSettings = SamplingSettings()
    judge: JudgeSettings | None = None
    queue: QueueSettings = QueueSettings()
    hash_key: Secret | None = None
    policy_reload_interval: Duration = Duration(5)
    forward: Literal["kept", "all"] = "kept"
    events: Literal["findings", "all"] = "findings"
    metrics_flush_interval: Duration = Duration(10)
    shutdown_timeout: Duration = Duration(20)

    @property
    def judging(self) -> JudgeSettings:
        return self.judge or JudgeSettings()
