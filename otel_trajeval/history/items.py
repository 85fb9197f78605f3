"""Records on their way through the outbox. An item is lines of JSON in a Zstandard frame. Stored, as the tables are."""

from collections.abc import Sequence

from cramjam import zstd

from otel_trajeval.history.parquet import encode_lines
from otel_trajeval.history.schema import TABLES, Content, Record, Table
from otel_trajeval.history.settings import HistorySettings
from otel_trajeval.storage.recent import RecentSettings
from otel_trajeval.storage.state import Channel, OutboxItem

# A channel each, so that content which waits for a dead bucket cannot crowd out the rows.
CHANNELS: dict[Table, str] = {table: f"history:{table}" for table in TABLES}

_MAX_CONTENT = 48 << 20  # of one run, before compression; the writer's memory holds several copies


def history_channels(history: HistorySettings, recent: RecentSettings) -> dict[str, Channel]:
    sizes = {"runs": history.outbox_size, "updates": history.outbox_size // 4, "content": recent.max_size}
    return {channel: Channel(sizes[table]) for table, channel in CHANNELS.items()}


def item_of(table: Table, records: Sequence[Record]) -> OutboxItem:
    return OutboxItem(CHANNELS[table], bytes(zstd.compress(encode_lines(records), 1)))


def content_item(content: Content, settings: RecentSettings) -> OutboxItem:
    """One run may take a quarter of the room. For a larger one the payload is empty, and the writer counts it."""
    if len(content.run or "") <= _MAX_CONTENT:
        item = item_of("content", [content])
        if len(item.payload) <= settings.max_size / 4:
            return item
    return OutboxItem(CHANNELS["content"], b"")


def lines_of(payload: bytes) -> bytes:
    """Raises `cramjam.DecompressionError`."""
    return bytes(zstd.decompress(payload))
