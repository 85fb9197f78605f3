"""`Objects` in an S3-compatible bucket."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from otel_trajeval.history.objects import Entry, Lease, Unreachable
from otel_trajeval.history.settings import S3Settings

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Bucket:
    def __init__(self, location: str, settings: S3Settings) -> None:
        self.location = location.rstrip("/")
        self._options: dict[str, Any] = {
            "config": {
                key: str(value).rstrip("/" * (key == "endpoint")) for key, value in asdict(settings).items() if value
            },
            "client_options": {"allow_http": True, "connect_timeout": "5s", "timeout": "60s"},
            # The outbox tries again for as long as it takes, and a person should not wait for minutes.
            "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        }
        with self._errors():
            self._store = S3Store.from_url(self.location, **self._options)

    def put(self, name: str, data: bytes) -> None:
        with self._errors():
            # A crash in a multipart upload would leave parts that no listing shows.
            self._store.put(name, data, use_multipart=False)

    def get(self, name: str) -> bytes | None:
        return self._get(name)[0]

    def _get(self, name: str) -> tuple[bytes | None, str | None]:
        with self._errors(), suppress(FileNotFoundError):
            found = self._store.get(name)
            tag = found.meta["e_tag"]
            return bytes(found.bytes()), tag
        return None, None

    def list(self, folder: str) -> Sequence[Entry]:
        with self._errors():
            found = self._store.list(folder).collect()
        return [Entry(each["path"], each["size"], each["last_modified"].timestamp()) for each in found]

    def delete(self, names: Sequence[str]) -> None:
        with self._errors():
            self._store.delete(names)

    def lease(self, name: str, owner: str, seconds: float) -> bool:
        stored, tag = self._get(name)
        if Lease.is_open_to(owner, stored):
            with self._errors(), suppress(AlreadyExistsError, PreconditionError):
                self._store.put(name, Lease.encode(owner, seconds), mode={"e_tag": tag} if tag else "create")
                return True
        return False

    def url(self, name: str) -> str:
        return f"{self.location}/{name}"

    def attach(self, connection: "DuckDBPyConnection") -> None:
        from obstore.fsspec import FsspecStore

        connection.register_filesystem(FsspecStore("s3", **self._options))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            raise Unreachable(f"cannot use the history in {self.location}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """The store's own code if it sent one. The rest of its answer can quote the request's key."""
    text = str(error)
    if found := re.search(r"<Code>(\w+)</Code>", text):
        return f"the store answered {found[1]}"
    return text.partition("\n")[0][:300]
