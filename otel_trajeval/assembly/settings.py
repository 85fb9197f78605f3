from typing import Annotated

from msgspec import Meta, Struct

from otel_trajeval.documents import ByteSize, Duration


class AssemblySettings(Struct, frozen=True):
    settle: Duration = Duration(10)
    idle_timeout: Duration = Duration(600)
    max_run_age: Duration = Duration(3600)
    late_window: Duration = Duration(600)
    early_check_interval: Duration = Duration(30)
    follow_links: bool = True
    max_spans_per_run: Annotated[int, Meta(ge=1)] = 20_000
    max_run_size: ByteSize = ByteSize(256 << 20)
    max_open_runs: Annotated[int, Meta(ge=1)] = 100_000
    max_memory: ByteSize = ByteSize(512 << 20)

    def __post_init__(self) -> None:
        if self.idle_timeout < self.settle:
            raise ValueError("idle_timeout must not be shorter than settle")
