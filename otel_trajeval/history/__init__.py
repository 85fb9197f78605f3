"""Every run's row, as Parquet in a folder or a bucket. DuckDB is imported only when a file is written or read."""

from otel_trajeval.history.filters import Filter
from otel_trajeval.history.kept import KeptRuns, content_of
from otel_trajeval.history.objects import Objects, Unreachable
from otel_trajeval.history.reader import History, Selection
from otel_trajeval.history.rows import RowBuilder
from otel_trajeval.history.schema import PathStep, Row, RowFinding
from otel_trajeval.history.settings import HistorySettings

__all__ = [
    "Filter",
    "History",
    "HistorySettings",
    "KeptRuns",
    "Objects",
    "PathStep",
    "Row",
    "RowBuilder",
    "RowFinding",
    "Selection",
    "Unreachable",
    "content_of",
]
