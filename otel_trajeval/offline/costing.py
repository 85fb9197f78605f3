"""Estimates the judge's cost from the runs at hand."""

from itertools import islice
from pathlib import Path

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.judges.estimate import Estimate, daily_estimate
from otel_trajeval.judges.panel import Panel
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.offline.recent import recent_runs
from otel_trajeval.offline.runs import check_runs

_MAX_EXAMPLES = 500


def estimate_cost(
    settings: JudgeSettings, evaluator: Evaluator, sampled_runs: float, files: list[Path], storage: Path
) -> Estimate:
    """With no files, it measures the sample that the service has kept, if any."""
    kept = recent_runs(storage, only_sampled=True) if storage.is_dir() else iter(())
    panel = Panel(settings, evaluator)
    examples = islice(check_runs(files, evaluator) if files else kept, _MAX_EXAMPLES)
    return daily_estimate(settings, sampled_runs, [panel.prepare(evaluator.redacted(run), v) for run, v in examples])
