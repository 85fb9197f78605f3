"""DuckDB connections, the tables' SQL types, and records as Parquet."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import inspect

from otel_trajeval.history.schema import TABLES, Record, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SCALARS = {inspect.IntType: "BIGINT", inspect.FloatType: "DOUBLE", inspect.BoolType: "BOOLEAN"}
# A writer holds a whole row group in memory, and a reader of one run's content decodes a whole one.
_ROW_GROUPS: dict[Table, int] = {"runs": 16384, "updates": 65536, "content": 2048}
# Stored beside a row's findings, since a list of names is several times quicker to read.
_NAMES = "list_sort(list_distinct([one.check FOR one IN findings IF one.level {} 'unknown']))"
_DERIVED: dict[Table, dict[str, str]] = {"runs": {"checks": _NAMES.format("!="), "undecided": _NAMES.format("=")}}
_WRITER_MIB = 384  # a limit for the largest run, far above what a flush or a merge takes

encode_lines = msgspec.json.Encoder().encode_lines


@contextmanager
def connect(memory_mib: int, threads: int, scratch: Path | None = None) -> Iterator[tuple["DuckDBPyConnection", Path]]:
    """A database of its own, with a private folder. Both are gone afterwards, and so is the memory."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="trajeval-", dir=scratch) as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "preserve_insertion_order": False,
            "memory_limit": f"{memory_mib}MiB",
            "threads": threads,
            "temp_directory": folder,
        }
        with closing(duckdb.connect(config=config)) as connection:
            connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
            yield connection, Path(folder)


class ConversionError(Exception):
    """DuckDB refused the data, and would again."""


@contextmanager
def writing(scratch: Path | None) -> Iterator[tuple["DuckDBPyConnection", Path]]:
    """A small `connect`, for use inside the service. Raises `ConversionError`, or `OSError` for a full disk."""
    import duckdb

    try:
        with connect(_WRITER_MIB, 1, scratch) as opened:
            yield opened
    except duckdb.IOException as error:
        raise OSError(str(error).partition("\n")[0]) from None
    except duckdb.Error as error:
        # Not with its text, which may quote the data.
        raise ConversionError(type(error).__name__) from error


@cache
def columns(table: Table) -> dict[str, str]:
    struct = inspect.type_info(TABLES[table])
    assert isinstance(struct, inspect.StructType)
    return {field.name: _sql_type(field.type) for field in struct.fields}


def _sql_type(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata(extra_json_schema={"title": str(name)}):
            return name
        case inspect.UnionType(types=(first, *_)):
            return _sql_type(first)
        case inspect.ListType(item_type=item):
            return f"{_sql_type(item)}[]"
        case inspect.StructType(fields=fields):
            return "STRUCT({})".format(", ".join(f'"{field.name}" {_sql_type(field.type)}' for field in fields))
    return _SCALARS.get(type(kind), "VARCHAR")


def literal(text: str) -> str:
    """For a file's name, where DuckDB takes no parameter."""
    return "'{}'".format(text.replace("'", "''"))


def scan(table: Table, urls: Iterable[str]) -> str:
    """SQL for those files, with exactly this release's columns, and each row's file and place in it."""
    stored = columns(table) | dict.fromkeys(_DERIVED.get(table, ()), "VARCHAR[]")
    nothing = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in stored.items())
    empty = f"SELECT {nothing}, 0::BIGINT AS _file, 0::BIGINT AS _row WHERE false"
    if not (names := _names(urls)):
        return f"({empty})"
    schema = ", ".join(
        f"'{name}': {{name: '{name}', type: '{kind}', default_value: NULL}}" for name, kind in stored.items()
    )
    return _numbered(names, f"schema = MAP {{{schema}}}")


def scan_as_written(urls: Iterable[str]) -> str:
    """As `scan`, but with the files' own columns, so that merging keeps those that a later release added."""
    return _numbered(_names(urls), "union_by_name = true")


def _names(urls: Iterable[str]) -> str:
    # DuckDB reads every name as a glob.
    return ", ".join(literal(re.sub(r"[*?\[]", r"[\g<0>]", url)) for url in urls)


def _numbered(names: str, option: str) -> str:
    source = f"read_parquet([{names}], {option}, hive_partitioning = false)"
    return f"(SELECT *, file_index::BIGINT AS _file, file_row_number AS _row FROM {source})"


def recorded_after(rows: str, oldest: float) -> str:
    return f"(FROM {rows} WHERE recorded > make_timestamp({int(max(oldest, 0) * 1e6)}))"


def as_json(table: Table) -> str:
    """SQL for a row as the JSON of its struct."""
    fields = (
        f"""'{n}': {f'epoch("{n}")' if kind == "TIMESTAMP" else f'"{n}"'}""" for n, kind in columns(table).items()
    )
    return f"to_json({{{', '.join(fields)}}})"


def copy(connection: "DuckDBPyConnection", folder: Path, table: Table, query: str, group_mb: int = 48) -> bytes:
    """The query's result as a file's bytes. `group_mb` bounds a row group in memory. Small ones slow every query."""
    target = _private(folder / "out.parquet")
    options = f"ROW_GROUP_SIZE {_ROW_GROUPS[table]}, ROW_GROUP_SIZE_BYTES '{group_mb if table == 'runs' else 24}MB'"
    options += ", FORMAT parquet, COMPRESSION zstd"
    connection.execute(f"COPY ({query}) TO {literal(str(target))} ({options}, USE_TMP_FILE false)")
    return target.read_bytes()


def _private(path: Path) -> Path:
    path.touch(0o600)
    return path


def from_lines(connection: "DuckDBPyConnection", folder: Path, table: Table, chunks: Iterable[bytes]) -> bytes:
    """Each chunk is whole lines, from `encode_lines`."""
    source, longest = _private(folder / "in.jsonl"), 1 << 20
    with source.open("wb") as file:
        for chunk in chunks:
            longest = max(longest, file.write(chunk))
    types = ", ".join(f"'{name}': '{kind.replace('TIMESTAMP', 'DOUBLE')}'" for name, kind in columns(table).items())
    select = ", ".join(
        f'make_timestamp(("{name}" * 1e6)::BIGINT) AS "{name}"' if kind == "TIMESTAMP" else f'"{name}"'
        for name, kind in columns(table).items()
    )
    select += "".join(f", {value} AS {name}" for name, value in _DERIVED.get(table, {}).items())
    options = f"columns = {{{types}}}, format = 'newline_delimited', maximum_object_size = {longest}"
    return copy(connection, folder, table, f"SELECT {select} FROM read_json({literal(str(source))}, {options})", 24)


def from_records(table: Table, records: Iterable[Record]) -> bytes:
    with connect(1024, 1) as (connection, folder):
        return from_lines(connection, folder, table, (encode_lines([record]) for record in records))
