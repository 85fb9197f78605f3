from collections.abc import Iterable

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run


@check("planning", "fail", needs=["task"], helped_by=["arguments"], needs_goldens=True, only_with="golden")
def golden_path(run: Run, settings: Settings) -> Iterable[Hit]:
    """A run of a known task did not meet the `expect` of any of that task's goldens.

    Cannot see: a correct path that no golden describes.
    """
    return [hit for hit in run.golden_hits if hit.about != "step_efficiency"]
