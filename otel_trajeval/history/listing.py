"""What `trajeval runs` asks: the newest runs, and counts by group."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from otel_trajeval.history.reader import Selection

_COLUMNS = (
    "service", "service_version", "environment", "tenant", "status", "outcome",
    "conversation_id", "task_id", "policy_version",
)  # fmt: skip
# A run is in the group of each of its checks and tools, and in the one for null if it has none.
GROUP_KEYS = {
    **{name: name for name in _COLUMNS},
    "check": "unnest(CASE WHEN checks = [] THEN [NULL] ELSE checks END)",
    "tool": "unnest(CASE WHEN tools = [] THEN [NULL] ELSE list_distinct(tools) END)",
    "day": "time::DATE",
    "hour": "date_trunc('hour', time)",
}
_LISTED = ("trace_id", "time", *_COLUMNS, "checks", "undecided", "tools", "total_tokens", "cost", "duration_ms", "kept")
_ALL = 1 << 62


def newest(runs: Selection, limit: int | None) -> Iterator[dict[str, Any]]:
    query = f"SELECT {', '.join(_LISTED)} FROM runs ORDER BY time DESC, trace_id"
    return _objects(runs, query + f" LIMIT {limit:d}" if limit else query, _LISTED)


def groups(runs: Selection, keys: Sequence[str], limit: int | None) -> Iterator[dict[str, Any]]:
    """Periods in their order, and otherwise the largest first. `keys` are of `GROUP_KEYS`."""
    source, names = "runs", [f"key_{number}" for number in range(len(keys))]
    for key, name in zip(keys, names, strict=True):
        source = f"(SELECT *, {GROUP_KEYS[key]} AS {name} FROM {source})"
    order = [*(name for key, name in zip(keys, names, strict=True) if key in ("day", "hour")), "count(*) DESC", *names]
    query = f"""
        SELECT {", ".join(names)}, count(*), count_if(status = 'fail'), min(time), max(time) FROM {source}
        GROUP BY ALL ORDER BY {", ".join(order)} LIMIT {limit or _ALL:d}"""
    return _objects(runs, query, (*keys, "runs", "failed", "first", "last"))


def _objects(runs: Selection, query: str, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    result = runs.connection.execute(query)
    while batch := result.fetchmany(1024):
        for values in batch:
            yield dict(zip(names, map(_plain, values), strict=True))


def _plain(value: object) -> object:
    return f"{value.isoformat(timespec='milliseconds')}Z" if isinstance(value, datetime) else value
