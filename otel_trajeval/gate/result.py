"""What a gate concluded. Saved without its content, it is a baseline."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from otel_trajeval.changes.change import Change as AgentChange
from otel_trajeval.evaluation.records import Record
from otel_trajeval.model import Status

FORMAT = 2
Unit = Literal["share", "score", "count", "seconds", "money"]


class GateVersions(Struct, kw_only=True):
    """What was graded, and what graded it."""

    agent: list[str] = []
    model: list[str] = []
    policy: str | None = None
    goldens: str | None = None
    rubric: str | None = None
    judge: str | None = None
    trajeval: str = ""
    prompts: list[str] = []  # a hash of each of the agent's instructions
    tools: dict[str, str] = {}  # a hash of the schema of each tool that it called
    renames: dict[str, str] = {}  # the policy's, from a former name to the current one


class TaskRuns(Struct, kw_only=True):
    id: str
    slice: str | None = None
    critical: bool = False
    fault: str | None = None
    trials: int = 1
    digest: str = ""  # of its input and fault: a task that was reworded is another task
    outcome_is_judged: bool = False  # it has success criteria, and a judge that reads them
    goldens: str | None = None  # a hash of its goldens
    is_graded: bool = True  # one of them can fail it
    turns: int = 0  # of a whole conversation. Each of its turns is a task too.
    runs: list[Record] = []


class Estimate(Struct):
    value: float
    low: float | None  # None: there are too few tasks for an interval
    high: float | None


class Change(Estimate):
    p: float
    confidence: float


class Row(Struct, kw_only=True):
    metric: str
    label: str
    unit: Unit
    slice: str | None = None
    tasks: int
    before: Estimate | None = None
    after: Estimate
    change: Change | None = None


class Decision(Struct, kw_only=True, omit_defaults=True):
    """What one task or one threshold says about the release."""

    kind: Literal["safety", "critical", "threshold", "evidence"]
    status: Status | Literal["skipped"]
    subject: str  # a task's id, or a threshold's place in the suite
    message: str
    metric: str | None = None
    slice: str | None = None
    excused: bool = False  # past its limit, but the interval does not support it
    tasks: list[str] = []  # those that broke a threshold
    trace_id: str | None = None
    output: str | None = None  # the last that a failed command printed


class Flip(Struct):
    task_id: str
    broke: bool
    metric: str  # `passed`, or a check with a threshold
    before: tuple[int, int]  # good runs, and all runs
    after: tuple[int, int]


class GateResult(Struct, kw_only=True, tag_field="kind", tag="gate"):
    format: int = FORMAT
    status: Status
    suite: str
    created: datetime
    confidence: float
    versions: GateVersions
    baseline: GateVersions | None = None
    decisions: list[Decision] = field(default=[], name="rulings")
    notices: list[str] = []
    table: list[Row] = []
    flips: list[Flip] = []
    changes: list[AgentChange] = []  # in the agent's behaviour since the baseline
    tasks: list[TaskRuns]
    other_runs: list[Record] = []  # of no task of the suite; only their safety counts
    conversations: list[TaskRuns] = []

    @property
    def all_tasks(self) -> list[TaskRuns]:
        return [*self.tasks, *self.conversations]

    @property
    def records(self) -> list[Record]:
        return [*(record for task in self.tasks for record in task.runs), *self.other_runs]

    @property
    def reasons(self) -> list[Decision]:
        """What stands in the release's way, the gravest first."""
        return [
            decision for status in ("fail", "inconclusive") for decision in self.decisions if decision.status == status
        ]
