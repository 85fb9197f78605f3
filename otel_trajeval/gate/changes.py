"""How the agent's paths differ from the baseline's. It is for people to read, and decides nothing."""

from collections.abc import Iterator

from otel_trajeval.changes.change import Change
from otel_trajeval.changes.comparison import compare
from otel_trajeval.changes.sample import Observed, Sample, observe
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.gate.conversations import turn_id
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.history import RowBuilder
from otel_trajeval.redaction.redactor import without_content


def changes_since(earlier: dict[str, TaskRuns], tasks: list[TaskRuns], evaluator: Evaluator) -> list[Change]:
    """Of the tasks that both have. `tasks` includes whole conversations, which are compared by their turns."""
    turns = {turn_id(task.id, at + 1): (task.id, at) for task in tasks for at in range(task.turns)}
    shared = [task for task in tasks if task.id in earlier and task.runs and not task.turns]
    builder = RowBuilder(evaluator)

    def observed(side: list[TaskRuns]) -> Iterator[Observed]:
        """With only what a baseline keeps, so that the two sides are alike."""
        for task in side:
            name, turn = turns.get(task.id, (task.id, 0))
            for trial, record in enumerate(task.runs):
                row = builder.row(without_content(record.run), record.verdict)
                row.task_id, row.conversation_id, row.time = name, f"{name}/{trial}", turn
                row.tenant, row.cost = None, record.cost
                yield observe(row, evaluator.policy.renames(record.run.service))

    sides = [*observed([earlier[task.id] for task in shared])], [*observed(shared)]
    return compare(*(Sample(runs, len(runs)) for runs in sides)).changes
