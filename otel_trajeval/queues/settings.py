"""Where the queue and the leases live. Reading these imports no client."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from otel_trajeval.documents import ByteSize, Duration, Endpoint, Secret
from otel_trajeval.model.errors import missing_extra
from otel_trajeval.network.oauth import TokenSource


def require_clients(purpose: str) -> None:
    try:
        import aiokafka  # noqa: F401
        import redis  # noqa: F401
    except ModuleNotFoundError:
        raise missing_extra("kafka", purpose) from None


class KafkaTls(Struct, frozen=True):
    insecure: bool = False  # plain text
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        for path in (self.ca_file, self.cert_file, self.key_file):
            if path is not None and not path.is_file():
                raise ValueError(f"{path} does not exist")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")


class Sasl(Struct, frozen=True):
    username: str | None = None
    password: Secret | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    oauthbearer_token_source: TokenSource | None = None

    def __post_init__(self) -> None:
        if self.mechanism == "OAUTHBEARER":
            if not self.oauthbearer_token_source or self.username or self.password:
                raise ValueError("OAUTHBEARER needs oauthbearer_token_source, and no username or password")
        elif self.oauthbearer_token_source:
            raise ValueError("oauthbearer_token_source needs `mechanism: OAUTHBEARER`")
        elif self.username is None or self.password is None:
            raise ValueError(f"{self.mechanism} needs username and password")


class KafkaAuth(Struct, frozen=True):
    sasl: Sasl | None = None


class KafkaClientSettings(Struct, frozen=True, kw_only=True):
    brokers: list[Endpoint]
    client_id: str = "trajeval"
    tls: KafkaTls | None = None
    auth: KafkaAuth = KafkaAuth()
    timeout: Duration = Duration(10)
    session_timeout: Duration = Duration(10)

    def __post_init__(self) -> None:
        if not self.brokers:
            raise ValueError("brokers needs at least one host:port")
        if min(self.timeout, self.session_timeout) < 1:
            raise ValueError("timeout and session_timeout must be at least 1s")


class KafkaQueueSettings(KafkaClientSettings, frozen=True, kw_only=True):
    topic: str = "trajeval.runs"
    dead_letter_topic: str | None = None
    group_id: str = "trajeval.workers"
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "zstd"
    max_message_bytes: Annotated[int, Meta(ge=16_384)] = 1_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dead_letter_topic == self.topic:
            raise ValueError("dead_letter_topic must differ from topic")

    @property
    def dead_topic(self) -> str:
        return self.dead_letter_topic or f"{self.topic}.dead"


class RedisSettings(Struct, frozen=True):
    url: Secret
    password: Secret | None = None
    key_prefix: str = "trajeval:"

    def __post_init__(self) -> None:
        # The parser's own message would quote part of a password.
        try:
            parts = urlsplit(self.url)
            stray = "@" in parts.path + parts.query + parts.fragment
            valid = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0 and not stray
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("url must look like redis://host:6379/0 or rediss://…; put a password in `password`")

    @property
    def address(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


class QueueSettings(Struct, frozen=True):
    max_size: ByteSize = ByteSize(1 << 30)
    outbox_size: ByteSize = ByteSize(256 << 20)
    dedupe_window: Duration = Duration(24 * 3600)
    lease: Duration = Duration(30)
    kafka: KafkaQueueSettings | None = None
    redis: RedisSettings | None = None

    def __post_init__(self) -> None:
        if self.kafka and not self.redis:
            raise ValueError("kafka needs redis, which keeps two workers from judging one run")
        if not self.lease or not self.dedupe_window:
            raise ValueError("lease and dedupe_window must be longer than 0")
