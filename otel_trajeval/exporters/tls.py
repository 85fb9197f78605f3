from pathlib import Path

from msgspec import Struct


class ClientTls(Struct, frozen=True):
    insecure: bool = False  # plain text
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if self.ca_file is not None and not self.ca_file.is_file():
            raise ValueError(f"ca_file {self.ca_file} does not exist")
