"""Gives tools that the policy says were renamed their current names."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import Step, Trajectory

T = TypeVar("T", bound=Trajectory)


def with_current_names(run: T, renames: Mapping[str, str]) -> T:
    """`renames` leads from each former name to the current one."""
    if not renames:
        return run

    def current(tool: str) -> str:
        return renames.get(tool, tool)

    def renamed(step: Step) -> Step:
        if step.kind in ("tool_call", "approval") and step.name:
            return replace(step, name=current(step.name))
        return replace(step, via=current(step.via)) if step.via else step

    run = replace(run, steps=[*map(renamed, run.steps)], history=[*map(renamed, run.history)])
    if isinstance(run, Golden) and (expect := run.expect):
        args, writes, lookups = expect.args, expect.writes, expect.lookups
        run.expect = replace(
            expect,
            args={current(tool): modes for tool, modes in args.items()} if isinstance(args, dict) else args,
            writes=[*map(current, writes)] if isinstance(writes, list) else writes,
            lookups=[*map(current, lookups)] if isinstance(lookups, list) else lookups,
        )
    return run
