from collections.abc import Iterable

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run


@check("planning", "warn", needs=["task"], needs_goldens=True, only_with="golden")
def step_efficiency(run: Run, settings: Settings) -> Iterable[Hit]:
    """A run of a known task took more than twice as many steps as its golden.

    Cannot see: whether the extra steps were necessary.
    """
    return [hit for hit in run.golden_hits if hit.about == "step_efficiency"]
