"""The SQL that turns stored rows and updates into one current row per run.

Few runs have a second row or a late finding. Those are worked out first, so that a query makes one small join.
"""

from typing import TYPE_CHECKING

from otel_trajeval.history.filters import Filter, timestamp
from otel_trajeval.history.parquet import recorded_after

if TYPE_CHECKING:
    import numpy as np
    from duckdb import DuckDBPyConnection

_KEYS_AT_ONCE = 1 << 24
_PLACE = "_file * 4294967296 + _row"
_RANKED = f"""
CREATE TEMP TABLE ranked AS
SELECT key, {_PLACE} AS place, row_number() OVER (PARTITION BY {{identity}} ORDER BY {{rank}}, _file, _row) AS rank
FROM {{rows}} SEMI JOIN repeated_keys USING (key)
"""
_EXCEPTIONS = """
CREATE TEMP TABLE exceptions AS
WITH amendments AS (
    SELECT key, list_sort(list(finding) FILTER (finding IS NOT NULL)) AS found,
        bool_or(unsafe OR finding.level = 'critical') AS is_unsafe,
        bool_or(unsafe OR finding.level IN ('critical', 'fail')) AS fails,
        list(finding.check) FILTER (finding.level != 'unknown') AS late_checks,
        list(finding.check) FILTER (finding.level = 'unknown') AS late_undecided,
        bool_and(task_success) AS succeeded,
        max(efficiency) AS new_efficiency, max(correctness) AS new_correctness, max(economy) AS new_economy
    FROM (FROM {updates} QUALIFY row_number() OVER (PARTITION BY key, subject ORDER BY recorded DESC) = 1)
    GROUP BY key
)
FROM amendments FULL JOIN (SELECT key, place AS best FROM ranked WHERE rank = 1) USING (key)
"""
_OF_VERDICTS = """(FROM {0} SEMI JOIN (
    SELECT key FROM {0} WHERE unsafe OR finding.level IS NOT NULL OR task_success IS NOT NULL
) USING (key))"""
_SCORES = "efficiency, correctness, economy"
_IDENTITY = "struct_pack(c := {0}.check, l := {0}.level, a := coalesce({0}.agent, ''), t := coalesce({0}.tool, ''))"
_AMENDED = f"""(
SELECT stored.* REPLACE (
    CASE WHEN fails THEN 'fail' ELSE status END AS status,
    CASE WHEN is_unsafe THEN false ELSE safety_pass END AS safety_pass,
    CASE WHEN task_success = false THEN false ELSE coalesce(succeeded, task_success) END AS task_success,
    CASE WHEN found IS NULL THEN findings ELSE findings || [
        late FOR late IN found
        IF NOT list_contains([{_IDENTITY.format("own")} FOR own IN findings], {_IDENTITY.format("late")})
    ] END AS findings,
    CASE WHEN late_checks IS NULL THEN checks ELSE list_sort(list_distinct(checks || late_checks)) END AS checks,
    CASE WHEN late_undecided IS NULL THEN undecided
        ELSE list_sort(list_distinct(undecided || late_undecided)) END AS undecided,
    coalesce(new_efficiency, efficiency) AS efficiency,
    coalesce(new_correctness, correctness) AS correctness,
    coalesce(new_economy, economy) AS economy
) FROM {{rows}} AS stored LEFT JOIN exceptions USING (key)
WHERE best IS NULL OR best = {_PLACE}
)"""
_RUNS = "CREATE TEMP VIEW runs AS SELECT * EXCLUDE ({hidden}) FROM {rows} WHERE {condition}"
_RANKS = {
    "runs": ("key", "spans DESC, recorded DESC"),
    "updates": ("key, subject", "recorded DESC"),
    "content": ("key, source, CASE WHEN source = 'update' THEN verdict END", "spans DESC, recorded DESC"),
}


def without_superseded(connection: "DuckDBPyConnection", table: str, rows: str) -> str:
    """SQL for those of `rows` that count. `rows` comes from `parquet.scan`."""
    _rank(connection, table, rows)
    return f"(FROM {rows} ANTI JOIN (FROM ranked WHERE rank > 1) ON place = {_PLACE})"


def define_runs(
    connection: "DuckDBPyConnection", rows: str, updates: str, where: Filter, oldest: float | None, *, scores: bool
) -> None:
    """Creates the view `runs`, of the rows that were recorded after `oldest`."""
    condition, variables = where.condition()
    for name, value in variables.items():
        connection.execute(f'SET VARIABLE "{name}" = ?', [value])
    if "key" in variables:
        rows, updates = (f"(FROM {source} WHERE key = getvariable('key'))" for source in (rows, updates))
    _rank(connection, "runs", rows)
    connection.execute(_EXCEPTIONS.format(updates=updates if scores else _OF_VERDICTS.format(updates)))
    # The files' statistics answer this, whereas the filter decodes a column in every query.
    expired = f"SELECT 1 FROM {rows} WHERE recorded <= ? LIMIT 1"
    if oldest is not None and connection.execute(expired, [timestamp(oldest)]).fetchall():
        rows = recorded_after(rows, oldest)
    if connection.execute("FROM exceptions LIMIT 1").fetchall():
        rows = _AMENDED.format(rows=rows)
    hidden = "_file, _row" if scores else f"_file, _row, {_SCORES}"
    connection.execute(_RUNS.format(rows=rows, hidden=hidden, condition=condition))


def _rank(connection: "DuckDBPyConnection", table: str, rows: str) -> None:
    """Creates `ranked`. Finding the repeated keys first is much cheaper than ranking every row."""
    repeated = _repeated_keys(connection, rows)
    connection.register("found_keys", {"key": repeated})
    connection.execute("CREATE TEMP TABLE repeated_keys AS SELECT DISTINCT key FROM found_keys")
    identity, rank = _RANKS[table]
    rows = rows if len(repeated) else f"(FROM {rows} LIMIT 0)"
    connection.execute(_RANKED.format(rows=rows, identity=identity, rank=rank))


def _repeated_keys(connection: "DuckDBPyConnection", rows: str) -> "np.ndarray":
    """Sorting them in NumPy takes a third of the time that grouping them does. Only a part is held at a time."""
    import numpy as np

    [(total,)] = connection.execute(f"SELECT count(*) FROM {rows}").fetchall()
    parts, repeated = total // _KEYS_AT_ONCE + 1, []
    for part in range(parts):
        chosen = f"WHERE abs(key % {parts}) = {part}" * (parts > 1)
        keys = np.asarray(connection.execute(f"SELECT key FROM {rows} {chosen}").fetchnumpy()["key"])
        keys.sort()
        repeated.append(keys[1:][keys[1:] == keys[:-1]])
    return np.concatenate(repeated)
