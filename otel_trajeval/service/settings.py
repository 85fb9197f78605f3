"""The `trajeval` processor's settings."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from otel_trajeval.assembly import AssemblySettings, SamplingSettings
from otel_trajeval.documents import ByteSize, Duration, Secret
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.storage.journal import JournalSettings


class QueueSettings(Struct, frozen=True):
    max_size: ByteSize = ByteSize(1 << 30)
    outbox_size: ByteSize = ByteSize(256 << 20)
    dedupe_window: Duration = Duration(24 * 3600)
    lease: Duration = Duration(30)


class ProcessorSettings(Struct, frozen=True):
    policy: Path | None = None
    goldens: Path | None = None
    storage: Path = Path(".trajeval")
    journal: JournalSettings = JournalSettings()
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
