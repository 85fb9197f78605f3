"""What the `golden_path` check finds."""

from collections.abc import Iterator

from otel_trajeval.checks import Hit, Run
from otel_trajeval.goldens.expect import unmet
from otel_trajeval.goldens.golden import Golden


def golden_hits(goldens: list[Golden], run: Run) -> Iterator[Hit]:
    """A run need meet only one of its task's goldens."""
    mismatches = []
    for golden in goldens:
        if golden.expect is not None:
            mismatch = unmet(run.trajectory, golden, lambda tool: run.rule_for(tool).effect == "write")
            if mismatch is None:
                return
            mismatches.append((mismatch, golden))
    if mismatches:
        mismatch, golden = max(mismatches, key=lambda pair: pair[0].unknown)
        yield Hit(
            f"{mismatch.message} (golden {golden.label})", mismatch.steps, flag=golden.task_id, unknown=mismatch.unknown
        )
