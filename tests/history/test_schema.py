"""What docs/history.md promises to other SQL engines."""

import re
from pathlib import Path

import duckdb
from msgspec.structs import replace

from otel_trajeval.history import Filter, PathStep, RowFinding
from otel_trajeval.history.schema import TABLES, Update
from tests.support.history import history_in, remember, run_calling

PAGE = (Path(__file__).parents[2] / "docs/history.md").read_text()


def test_every_column_is_documented():
    for name, struct in [*TABLES.items(), ("runs", PathStep), ("runs", RowFinding)]:
        section = PAGE.partition(f"### `{name}`")[2].partition("\n#")[0]
        assert [field for field in struct.__struct_fields__ if f"`{field}`" not in section] == []


def test_the_documented_query_agrees_with_the_reader(tmp_path):
    history = history_in(tmp_path)
    rows = remember(history, [run_calling(number, "a") for number in range(4)])
    history.write("runs", [*rows, replace(rows[0], spans=9, status="fail")])

    def update(row, recorded, subject, **fields):
        return Update(key=row.key, trace_id=row.trace_id, recorded=recorded, subject=subject, **fields)

    late = RowFinding("duplicate_effect", "critical")
    updates = [update(rows[1], 1, "f", finding=late), update(rows[2], 1, "f", finding=late), update(rows[2], 2, "f")]
    history.write("updates", [*updates, update(rows[3], 1, "judge", correctness=2, unsafe=False)])
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as other:
        for table in ("runs", "updates"):
            other.execute(f"CREATE VIEW {table} AS FROM read_parquet('{tmp_path}/v1/{table}/*/*.parquet')")
        theirs = sorted(other.execute(re.search(r"```sql\n(.*?)```", PAGE, re.S)[1]).fetchall())
    assert [row[3:] for row in theirs] == [("fail", None), ("fail", None), ("pass", None), ("pass", 2)]
    query = "SELECT trace_id, tenant, service_version, status, correctness FROM runs ORDER BY 1"
    assert theirs == history.sql(Filter(), query)
