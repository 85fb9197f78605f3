"""CEL expressions over a step and its run."""

import re
from functools import cache
from typing import Any, Self

from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import holds_mask

_STEP_FIELDS = ("kind", "actor", "name", "args", "output", "error", "tokens", "latency_ms", "model", "via", "tenant")
_RUN_FIELDS = (
    *("service", "task_id", "conversation_id", "tenant", "query", "final_answer", "failed", "paused", "state"),
    *("input_tokens", "output_tokens", "total_tokens", "total_latency_ms", "steps", "history"),
)
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_FIELD = re.compile(r"(?<![\w.])(step|run)\b(?:\s*\.\s*(\w+))?")
_CONTENT = re.compile(r"\.\s*(?:args|output|query|final_answer|history)\b")


class Undecided(Exception):
    """The expression failed on this run."""


@cache
def _environment() -> Any:
    from cel_expr_python import cel

    return cel.NewEnv(variables={"step": cel.Type.DYN, "run": cel.Type.DYN})


class Expression:
    def __init__(self, source: str) -> None:
        """Raises `ValueError`."""
        try:
            self._program = _environment().compile(source)
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:(\d+:\d+): ", r"at \1: ", str(error).splitlines()[0])
            raise ValueError(f"not a valid CEL expression: {cause}") from None
        self.source = source
        code = _STRING.sub('""', source)
        self.fields: set[tuple[str, str]] = set(_FIELD.findall(code))
        self._of_run = {field for variable, field in self.fields if variable == "run"}  # "" stands for all of it
        self.reads_content = _CONTENT.search(code) is not None
        for variable, field in sorted(self.fields):
            known = _STEP_FIELDS if variable == "step" else _RUN_FIELDS
            if field and field not in known:
                raise ValueError(f"{variable} has no field {field!r}; it has: {', '.join(known)}")

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str | bool):
            raise ValueError("expected a CEL expression, as text")
        return cls(value if isinstance(value, str) else str(value).lower())

    def reads(self, variable: str) -> bool:
        return any(name == variable for name, _ in self.fields)

    def value(self, run: dict[str, Any], step: Step | None = None) -> Any:
        """Raises `Undecided`."""
        if "" not in self._of_run:  # CEL converts the whole of a variable at each call, and `run` holds every step
            run = {field: run[field] for field in self._of_run if field in run}
        try:
            result = self._program.eval(data={"run": run, "step": step_view(step) if step else {}})
            value = result.plain_value()
        except (RuntimeError, ValueError, TypeError, OverflowError) as error:
            raise Undecided(type(error).__name__) from None
        if str(result.type()) == "ERROR":
            missing = re.search(r'Key not found in map : "([\w.-]{1,60})"', value)
            raise Undecided(f"{missing[1]} was not recorded" if missing else str(value).partition(": ")[2][:120])
        return value

    def holds(self, run: dict[str, Any], step: Step | None = None) -> bool:
        """Raises `Undecided`."""
        value = self.value(run, step)
        if not isinstance(value, bool):
            raise Undecided("its value is not true or false")
        return value


def step_view(step: Step) -> dict[str, Any]:
    """What was not recorded is left out, so that reading it is an error and not a quiet `false`."""
    view = {field: getattr(step, field) for field in _STEP_FIELDS}
    view["args"] = step.args and {key: value for key, value in step.args.items() if not holds_mask(value)}
    if step.kind != "tool_call" or step.error:
        view["output"] = step.output or ""
    return {field: value for field, value in view.items() if value is not None or field in ("error", "model", "via")}


def run_view(run: Trajectory) -> dict[str, Any]:
    view = {field: getattr(run, field) for field in _RUN_FIELDS}
    view["steps"], view["history"] = [*map(step_view, run.steps)], [*map(step_view, run.history)]
    if run.final_answer is None and Gap.MESSAGES not in run.gaps:
        view["final_answer"] = ""
    if Gap.HISTORY in run.gaps:
        view["history"] = None
    nullable = ("service", "task_id", "conversation_id")
    return {field: value for field, value in view.items() if value is not None or field in nullable}
