from collections.abc import Iterator

from otel_trajeval.checks.check import Declared, Settings, TaskOutcome, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.policy.expressions import Undecided
from otel_trajeval.policy.globs import by_specificity


@check(
    "state", "fail", needs=["task", "state"], applies=Declared("`postconditions`", lambda policy: policy.postconditions)
)
def unmet_postcondition(run: Run, settings: Settings) -> Iterator[Hit | TaskOutcome]:
    """The recorded final state broke the postcondition of the run's task.

    This check also sets `task_success`. If the state was not recorded, the finding is `unknown`.

    Cannot see: whether the recorded state is the true one. A paused run has no final state yet.
    """
    task, declared = run.trajectory.task_id, run.policy.postconditions
    if task is None or run.trajectory.paused:
        return
    for pattern in by_specificity(task, declared)[-1:]:
        try:
            holds = declared[pattern].holds(run.view_for(declared[pattern]))
        except Undecided as error:
            yield Hit(f"the postcondition of task {task} cannot be decided: {error}", unknown=True)
            return
        # A lost span may have recorded a later state.
        is_final = not run.trajectory.structural_gaps
        if is_final:
            yield TaskOutcome(holds)
        if not holds:
            message = f"task {task} ended in a state that breaks its postcondition: {declared[pattern].source}"
            yield Hit(message, flag=task, unknown=not is_final)
