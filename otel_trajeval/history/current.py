"""The SQL that turns stored rows and updates into one current row per run."""

from typing import TYPE_CHECKING

from otel_trajeval.history.filters import Filter

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_KEYS_AT_ONCE = 1 << 24
# Few runs have a second row, so finding those on the key alone is much cheaper than ranking every row.
_SUPERSEDED = """
CREATE TEMP TABLE superseded AS
SELECT key, _file, _row FROM {rows} SEMI JOIN ({suspects}) USING (key)
QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY {rank}, _file, _row) > 1
"""
_AMENDMENTS = """
CREATE TEMP TABLE amendments AS
SELECT key, list(finding ORDER BY subject) FILTER (finding IS NOT NULL) AS found,
    bool_or(unsafe OR finding.level = 'critical') AS is_unsafe,
    bool_or(unsafe OR finding.level IN ('critical', 'fail')) AS fails,
    list(finding.check) FILTER (finding.level != 'unknown') AS late_checks,
    list(finding.check) FILTER (finding.level = 'unknown') AS late_undecided,
    bool_and(task_success) AS succeeded,
    max(efficiency) AS new_efficiency, max(correctness) AS new_correctness, max(economy) AS new_economy
FROM (FROM {updates} QUALIFY row_number() OVER (PARTITION BY key, subject ORDER BY recorded DESC) = 1)
GROUP BY key
"""
_IDENTITY = "struct_pack(c := {0}.check, l := {0}.level, a := coalesce({0}.agent, ''), t := coalesce({0}.tool, ''))"
_AMENDED = f"""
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
) FROM {{rows}} AS stored LEFT JOIN amendments USING (key)
"""
_RUNS = "CREATE TEMP VIEW runs AS SELECT * EXCLUDE (_file, _row) FROM {rows} WHERE {condition}"
_RANKS = {
    "runs": ("key", "spans DESC, recorded DESC"),
    "updates": ("key, subject", "recorded DESC"),
    "content": ("key, source, CASE WHEN source = 'update' THEN verdict END", "spans DESC, recorded DESC"),
}


def without_superseded(connection: "DuckDBPyConnection", table: str, rows: str, suspects: str | None = None) -> str:
    """SQL for those of `rows` that count. `rows` comes from `parquet.scan`.

    `suspects` is a query that gives at least the keys that have several rows.
    """
    suspects = suspects or _repeated_keys(connection, rows)
    identity, rank = _RANKS[table]
    connection.execute(_SUPERSEDED.format(rows=rows, suspects=suspects, identity=identity, rank=rank))
    return rows if _is_empty(connection, "superseded") else f"(FROM {rows} ANTI JOIN superseded USING (_file, _row))"


def define_runs(
    connection: "DuckDBPyConnection", rows: str, updates: str, where: Filter, suspects: str | None = None
) -> None:
    """Creates the view `runs`."""
    condition, variables = where.condition()
    for name, value in variables.items():
        connection.execute(f'SET VARIABLE "{name}" = ?', [value])
    if "key" in variables:
        rows, updates = (f"(FROM {source} WHERE key = getvariable('key'))" for source in (rows, updates))
    rows = without_superseded(connection, "runs", rows, suspects)
    connection.execute(_AMENDMENTS.format(updates=updates))
    if not _is_empty(connection, "amendments"):
        rows = f"({_AMENDED.format(rows=rows)})"
    connection.execute(_RUNS.format(rows=rows, condition=condition))


def _repeated_keys(connection: "DuckDBPyConnection", rows: str) -> str:
    """Sorting them in NumPy takes a third of the time that grouping them does. Only a part is held at a time."""
    import numpy as np

    [(total,)] = connection.execute(f"SELECT count(*) FROM {rows}").fetchall()
    parts, repeated = total // _KEYS_AT_ONCE + 1, []
    for part in range(parts):
        chosen = f"WHERE abs(key % {parts}) = {part}" * (parts > 1)
        keys = np.asarray(connection.execute(f"SELECT key FROM {rows} {chosen}").fetchnumpy()["key"])
        keys.sort()
        repeated.append(np.unique(keys[1:][keys[1:] == keys[:-1]]))
    connection.register("repeated_keys", {"key": np.concatenate(repeated)})
    return "FROM repeated_keys"


def _is_empty(connection: "DuckDBPyConnection", table: str) -> bool:
    return not connection.execute(f"FROM {table} LIMIT 1").fetchall()
