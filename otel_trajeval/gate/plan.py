"""The tasks that a suite stands for, with what their goldens add: inputs, slices and turns."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.gate.conversations import turn_id
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.gate.suite import Suite, Task
from otel_trajeval.gate.versions import digest
from otel_trajeval.goldens import Library
from otel_trajeval.policy.globs import matches


class Script(Struct):
    """What one trial runs: a task, or the turns of a conversation in order."""

    turns: list[tuple[TaskRuns, str | None]]  # each with its input
    is_conversation: bool
    trials: int


class Plan(Struct):
    tasks: list[TaskRuns] = []  # with no runs yet
    conversations: list[TaskRuns] = []
    scripts: list[Script] = []

    @property
    def all_tasks(self) -> list[TaskRuns]:
        return [*self.tasks, *self.conversations]


def plan_of(suite: Suite, recorded: Collection[str]) -> Plan:
    """`recorded` are the tasks that the given runs name."""
    goldens, plan = suite.evaluator.goldens, Plan()
    listed = {task.id: task for task in suite.tasks}
    listed |= {name: Task(name) for name in recorded if name not in listed and matches(name, suite.globs)}
    conversations = _conversations(listed, goldens)
    conversation_of = {turn_id(name, at + 1): name for name, turns in conversations.items() for at in range(len(turns))}
    for name in dict.fromkeys(conversation_of.get(name, name) for name in listed):
        # A run that names the conversation itself holds all of its turns.
        if name not in conversations or (name in recorded and turn_id(name, 1) not in recorded):
            task, text = _resolved(listed.get(name) or Task(name), suite)
            plan.tasks.append(task)
            plan.scripts.append(Script([(task, text)], False, task.trials))
        else:
            _add_conversation(plan, name, conversations[name], listed, suite)
    return plan


def _conversations(listed: dict[str, Task], goldens: Library) -> dict[str, list[str | None]]:
    """The inputs of each, from the suite, else a golden of the whole, else the goldens of its turns."""
    numbered: dict[str, dict[int, str | None]] = {}
    for golden in goldens.goldens:
        name = (golden.task_id or "").rpartition("/")[0]
        if golden.turn and golden.task_id == turn_id(name, golden.turn):
            numbered.setdefault(name, {})[golden.turn] = golden.input
    found = {name: [inputs.get(at + 1) for at in range(max(inputs))] for name, inputs in numbered.items()}
    for name, task in listed.items():
        own = (golden.turns for golden in goldens.for_task(name) if golden.turns and task.input is None)
        if turns := task.turns or next(own, None):
            found[name] = [*turns]
    return found


def _add_conversation(plan: Plan, name: str, inputs: list[str | None], listed: dict[str, Task], suite: Suite) -> None:
    """A turn needs those before it. One that the suite does not list is run, and counts for safety only."""
    whole = _resolved(listed.get(name) or Task(name), suite)[0]
    ids = [turn_id(name, at + 1) for at in range(len(inputs))]
    wanted = ids if name in listed else [one for one in ids if one in listed]
    asked = [task.trials for one in (name, *wanted) if (task := listed.get(one)) and task.trials]
    trials = max(asked, default=suite.trials)
    turns = []
    for one, text in zip(ids[: ids.index(wanted[-1]) + 1], inputs, strict=False):
        own = listed.get(one) or Task(one)
        inherited = replace(
            own,
            input=text if own.input is None else own.input,
            slice=own.slice or whole.slice,
            critical=own.critical if own.critical is not None else whole.critical or None,
            fault=own.fault or whole.fault,
            trials=trials,
        )
        turns.append(_resolved(inherited, suite))
    plan.tasks += [task for task, _ in turns if task.id in wanted]
    plan.scripts.append(Script(turns, True, trials))
    if wanted == ids:
        tasks = [task for task, _ in turns]
        whole.turns, whole.trials, whole.slice = len(ids), trials, whole.slice or tasks[0].slice
        whole.digest = digest([task.digest for task in tasks])
        if versions := [task.goldens for task in (whole, *tasks) if task.goldens]:
            whole.goldens = digest(versions)
        plan.conversations.append(whole)


def _resolved(task: Task, suite: Suite) -> tuple[TaskRuns, str | None]:
    goldens = suite.evaluator.goldens
    own = goldens.for_task(task.id)
    text = next((text for text in (task.input, *(one.input for one in own)) if text is not None), None)
    resolved = TaskRuns(
        id=task.id,
        slice=task.slice or next((one.slice for one in own if one.slice), None),
        critical=any(one.critical for one in own) if task.critical is None else task.critical,
        fault=task.fault,
        trials=task.trials or suite.trials,
        digest=digest([text, task.fault]),
        goldens=goldens.task_version(task.id),
        is_graded=any(one.expect or one.regression for one in own),
    )
    return resolved, text
