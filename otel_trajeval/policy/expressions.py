"""CEL expressions over a step and its run."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from otel_trajeval.model import Step, Trajectory
from otel_trajeval.policy.operations import compiler, operation
from otel_trajeval.policy.programs import program
from otel_trajeval.policy.reads import VARIABLES, Reads
from otel_trajeval.policy.syntax import syntax_tree
from otel_trajeval.policy.values import Undecided, truth, whole
from otel_trajeval.policy.views import RUN_FIELDS, STEP_FIELDS, RunView, StepView

__all__ = ["Expression", "Undecided"]

_KNOWN_BEFOREHAND = {
    ("before", ""),
    *(("step", field) for field in ("kind", "actor", "name", "args", "effects", "start", "via")),
    *(("run", field) for field in ("service", "service_version", "environment", "task_id", "conversation_id")),
    *(("run", field) for field in ("tenant", "query", "history")),
}


class Expression:
    def __init__(self, source: str) -> None:
        """Raises `ValueError`."""
        try:
            tree = syntax_tree(compiler(*VARIABLES).compile(source).serialize())
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:(\d+:\d+): ", r"at \1: ", str(error).splitlines()[0])
            raise ValueError(f"not a valid CEL expression: {cause}") from None
        self.source, self._program = source, program(tree)
        self._reads = reads = Reads(tree)
        self.fields, self.reads_content = reads.fields, reads.content
        self.kinds, self.names = frozenset(reads.kinds), frozenset(reads.names)
        self._variables = {variable for variable, _ in self.fields}
        for variable, field in sorted(self.fields | {("step", field) for field in reads.of_other_steps}):
            known = STEP_FIELDS if variable == "step" else RUN_FIELDS
            if field and field not in known:
                raise ValueError(f"{variable} has no field {field!r}; it has: {', '.join(known)}")

    @staticmethod
    def parse(value: Any) -> "Expression":
        if not isinstance(value, str | bool):
            raise ValueError("expected a CEL expression, as text")
        return _compiled(value if isinstance(value, str) else str(value).lower())

    def reads(self, variable: str) -> bool:
        return variable in self._variables

    @property
    def is_about_a_step(self) -> bool:
        return not self._variables <= {"run"}

    @property
    def beforehand(self) -> bool:
        """Whether its value for a call is known before the call is made."""
        return self.fields <= _KNOWN_BEFOREHAND

    @property
    def reads_effects(self) -> bool:
        return ("step", "effects") in self.fields or "effects" in self._reads.of_other_steps

    def picks_out(self, name: str) -> bool:
        """Whether it tests a step's name for a part or a pattern that this one has."""
        return any(operation(function, is_method=True)(name, text) for function, text in self._reads.name_parts)

    def value(self, run: Mapping[str, Any], step: Step | None = None, index: int | None = None) -> Any:
        """Raises `Undecided`. `index` places the step for `before` and `after`, and is negative in the history."""
        return whole(self._evaluate(run, step, index))

    def holds(self, run: Mapping[str, Any], step: Step | None = None, index: int | None = None) -> bool:
        """Raises `Undecided`."""
        return truth(self._evaluate(run, step, index))

    def _evaluate(self, run: Mapping[str, Any], step: Step | None, index: int | None) -> Any:
        view = run if isinstance(run, RunView) else _Given(run)
        try:
            return self._program(
                {"run": view, "step": StepView(step, index, view.effects_at) if step else {}, "@": index}
            )
        except (OverflowError, RecursionError) as error:
            raise Undecided(type(error).__name__) from None


_compiled = lru_cache(256)(Expression)  # many tools and services share one


class _Given(RunView):
    """A run of which only these fields are known."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(Trajectory(steps=[]))
        self._given = fields

    def _value(self, field: str) -> Any:
        return self._given.get(field)

    def steps(self, span: str, every_kind: bool) -> list[StepView]:
        steps = self._given.get(span)
        if not isinstance(steps, list) or not all(isinstance(step, StepView) for step in steps):
            raise Undecided("the run's steps are not known")
        return steps
