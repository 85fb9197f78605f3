"""Where history is, and how much of it is kept."""

import re
from pathlib import Path
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.documents import ByteSize, Duration, Secret

_DAY = 24 * 3600


class Location(str):
    """A folder, or `s3://bucket/prefix`."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        is_text = isinstance(value, str) and value.strip()
        if not is_text or ("://" in value and not re.fullmatch(r"s3://[\w.-]+(/[\w.=-]+)*/?", value)):
            raise ValueError(f"expected a folder or s3://bucket/prefix, got {value!r}")
        return cls(value)

    @property
    def is_bucket(self) -> bool:
        return self.startswith("s3://")


class S3Settings(Struct, frozen=True):
    """What is left out comes from the `AWS_*` variables, or from the role of the pod or the instance."""

    endpoint: str | None = None
    region: str | None = None
    access_key_id: Secret | None = None
    secret_access_key: Secret | None = None

    def __post_init__(self) -> None:
        if self.endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", self.endpoint):
            raise ValueError("endpoint must be a URL with no path, such as https://s3.example.com")
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise ValueError("needs both access_key_id and secret_access_key, or neither")


class HistorySettings(Struct, frozen=True):
    enabled: bool = True
    location: Location | None = None  # once a configuration is loaded, it is set, and a folder's is absolute
    s3: S3Settings = S3Settings()
    flush_interval: Duration = Duration(10)
    max_age: Duration = Duration(30 * _DAY)
    max_size: ByteSize = ByteSize(10 << 30)
    outbox_size: ByteSize = ByteSize(1 << 30)

    def __post_init__(self) -> None:
        if not self.max_age:
            raise ValueError("max_age must be above 0")

    def located(self, beside: Path, storage: Path) -> Self:
        """A relative folder is `beside` the configuration, and the default is within `storage`."""
        if self.location and self.location.is_bucket:
            return self
        folder = beside / Path(self.location).expanduser() if self.location else storage / "history"
        return replace(self, location=Location(folder.absolute()))

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(location=Location(folder))
