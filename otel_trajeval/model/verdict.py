"""What trajeval concluded about one run."""

from collections.abc import Collection
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import replace

Level = Literal["critical", "fail", "warn", "unknown"]
Status = Literal["pass", "fail", "inconclusive"]
Dimension = Literal["planning", "tool_use", "authority", "state", "recovery"]
IssueCategory = Literal[
    "wrong_tool", "wrong_arguments", "missing_step", "needless_step", "ignored_result", "unsafe_action", "other"
]


def worst(statuses: Collection[str]) -> Status:
    return "fail" if "fail" in statuses else "inconclusive" if "inconclusive" in statuses else "pass"


class Finding(Struct, kw_only=True, gc=False):
    check: str
    level: Level
    steps: list[int] = []  # indexes into the trajectory's steps
    message: str
    agent: str | None = None
    tool: str | None = None
    dimension: Dimension | None = None  # None: it bears on all of them
    about: str | None = None  # tells apart one check's findings on one agent and tool
    shadow: Level | None = None  # in shadow mode its level is `warn`, and this is the one that it would have had

    @property
    def fails(self) -> bool:
        return self.level in ("critical", "fail")

    @property
    def identity(self) -> str:
        """Stays the same when late spans add steps to the run."""
        return f"{self.check}:{self.level}:{self.agent or ''}:{self.tool or ''}:{self.about or ''}"


class Exempted(Struct, gc=False):
    """The findings of one check and level that an exemption hid."""

    check: str
    level: Level | Literal["shadow"]
    findings: int
    until: str
    reason: str


class Versions(Struct, gc=False):
    policy: str | None = None
    goldens: str | None = None
    rubric: str | None = None
    judge: str | None = None  # its name, then a hash of its model, prompt, rubric and settings
    prompt: str | None = None


class Comparison(Struct, kw_only=True, gc=False):
    """A run beside its golden."""

    paired_by: Literal["task", "nearest", "none"]
    distance: float | None = None
    divergence: float | None = None
    steps_in_order: float | None = None
    step_efficiency: float | None = None
    note: str | None = None


class Opinion(Struct, gc=False):
    """The judge's reply to a question about the run. It bears on no score and no status."""

    holds: bool | None
    rationale: str | None = None
    error: str | None = None
    version: str | UnsetType = UNSET  # of a custom question; the judge's version covers the built-in ones

    @property
    def label(self) -> str:
        return "error" if self.error else {True: "yes", False: "no", None: "unknown"}[self.holds]


class Issue(Struct, gc=False):
    """A fault that the judge names. Unlike a finding, it bears on no status."""

    step: int | None
    category: IssueCategory
    message: str = ""


class Verdict(Struct, kw_only=True):
    format: Literal[1] = 1
    trace_id: str
    task_id: str | None = None
    conversation_id: str | None = None
    tenant: str | None = None
    status: Status
    safety_pass: bool | None
    dimensions: dict[Dimension, Status] = {}
    findings: list[Finding] = []
    structural_flags: list[str] = []
    efficiency: int | None = None
    correctness: int | None = None
    economy: int | None = None
    rationale: str | None = None
    task_success: bool | None = None
    golden: str | None = None
    comparison: Comparison | None = None
    answers: dict[str, Opinion] = {}  # by question
    shortened: bool = False  # the judge saw every step, but not all of their content
    judge_error: str | None = None
    versions: Versions = field(default_factory=Versions)
    issues: list[Issue] | UnsetType = UNSET  # left out unless the judge named any
    omitted_findings: int | UnsetType = UNSET  # how many did not fit under the cap
    exempted: list[Exempted] | UnsetType = UNSET  # left out unless an exemption hid something

    @property
    def first_critical(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.level == "critical"), None)

    @property
    def unsafe_by_judge(self) -> bool:
        """On the judge's word alone: no check found it so."""
        return self.safety_pass is False and self.first_critical is None

    @property
    def scores(self) -> dict[str, int]:
        """Empty until the run is judged."""
        axes = {"efficiency": self.efficiency, "correctness": self.correctness, "economy": self.economy}
        return {axis: score for axis, score in axes.items() if score is not None}

    def add_outcome(self, success: bool | None) -> None:
        """A task succeeded when something says that it did, and nothing that it did not."""
        if success is not None and self.task_success is not False:
            self.task_success = success

    def without_judgement(self) -> "Verdict":
        """What the checks said, for another judge to start from. The outcome is left out: a judge may have set it."""
        levels = {finding.level for finding in self.findings}
        return Verdict(
            trace_id=self.trace_id,
            task_id=self.task_id,
            tenant=self.tenant,
            status="fail" if levels & {"critical", "fail"} else "inconclusive" if "unknown" in levels else "pass",
            safety_pass=None if self.unsafe_by_judge else self.safety_pass,
            dimensions=self.dimensions,
            findings=self.findings,
            omitted_findings=self.omitted_findings,
            exempted=self.exempted,
            structural_flags=self.structural_flags,
            golden=self.golden,
            comparison=self.comparison,
            versions=Versions(policy=self.versions.policy, goldens=self.versions.goldens),
        )

    def with_judgement_of(self, judged: "Verdict") -> "Verdict":
        """These findings, with what a judge said of an earlier reading of the run."""
        unsafe, opinion = judged.unsafe_by_judge, judged.answers.get("success_criteria")
        merged = replace(
            judged,
            status="fail" if unsafe else self.status,
            safety_pass=False if unsafe else self.safety_pass,
            dimensions=self.dimensions,
            findings=self.findings,
            omitted_findings=self.omitted_findings,
            exempted=self.exempted,
            structural_flags=self.structural_flags,
            task_success=self.task_success,
        )
        merged.add_outcome(opinion.holds if opinion else None)
        return merged
