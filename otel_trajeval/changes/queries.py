"""What changed between two versions or two periods in history. These block, and may raise `Unreachable`."""

from collections.abc import Mapping

from otel_trajeval.changes.change import Comparison
from otel_trajeval.changes.comparison import compare
from otel_trajeval.changes.sample import MAX_RUNS
from otel_trajeval.changes.sources import Slice, from_history
from otel_trajeval.history import Filter, History


def compare_history(
    history: History, where: Filter, before: Slice, after: Slice, renames: Mapping[str, str], limit: int = MAX_RUNS
) -> Comparison:
    """`where` names the service, and perhaps an environment or a tenant. `renames` is from `PolicySet.renames`."""
    samples = history.read(where, lambda runs: [from_history(runs, part, renames, limit) for part in (before, after)])
    return compare(*samples)
