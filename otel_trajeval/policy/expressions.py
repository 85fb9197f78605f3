"""CEL expressions over a step and its run."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from string import ascii_letters, digits
from typing import Any, Self

from otel_trajeval.model import Step
from otel_trajeval.policy.reads import TEXTS, Reads
from otel_trajeval.policy.syntax import syntax_tree
from otel_trajeval.policy.views import IS_CUT, RUN_FIELDS, STEP_FIELDS, step_view

_View = dict[str, Any]
_LISTS = ("steps", "history")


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
        self._reads = reads = Reads(syntax_tree(self._program.serialize()))
        self.fields, self.reads_content = reads.fields, reads.content
        self.kinds, self.names = frozenset(reads.kinds), frozenset(reads.names)
        self._of_run = {field for variable, field in self.fields if variable == "run"}  # "" stands for all of it
        for variable, field in sorted(self.fields):
            known = STEP_FIELDS if variable == "step" else RUN_FIELDS
            if field and field not in known:
                raise ValueError(f"{variable} has no field {field!r}; it has: {', '.join(known)}")
        if "final_answer" in self._of_run:
            self._of_run.add(IS_CUT)

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str | bool):
            raise ValueError("expected a CEL expression, as text")
        return cls(value if isinstance(value, str) else str(value).lower())

    def reads(self, variable: str) -> bool:
        return any(name == variable for name, _ in self.fields)

    def picks_out(self, name: str) -> bool:
        """Whether it tests a step's name for a part or a pattern that this one has."""
        for function, text in self._reads.name_parts:
            with suppress(Undecided):
                if _test_of_names(function).holds({"state": {"name": name, "text": text}}):
                    return True
        return False

    def value(self, run: _View, step: Step | None = None) -> Any:
        """Raises `Undecided`."""
        if "" not in self._of_run:  # CEL converts the whole of a variable at each call, and `run` holds every step
            run = {field: run[field] for field in self._of_run if field in run}
        view = step_view(step) if step else {}
        if self._reads.texts:
            views = (run, view, *run.get("steps", ()), *run.get("history", ()))
            if cut := [one[text] for one in views if IS_CUT in one for text in self._reads.texts if text in one]:
                return self._despite_cuts(run, view, min(len(self._beginning(text)) for text in cut))
        return self._evaluate(run, view)

    def holds(self, run: _View, step: Step | None = None) -> bool:
        """Raises `Undecided`."""
        value = self.value(run, step)
        if not isinstance(value, bool):
            raise Undecided("its value is not true or false")
        return value

    def _evaluate(self, run: _View, step: _View) -> Any:
        try:
            result = self._program.eval(data={"run": run, "step": step})
            value = result.plain_value()
        except (RuntimeError, ValueError, TypeError, OverflowError) as error:
            raise Undecided(type(error).__name__) from None
        if str(result.type()) == "ERROR":
            missing = re.search(r'Key not found in map : "([\w.-]{1,60})"', value)
            raise Undecided(f"{missing[1]} was not recorded" if missing else str(value).partition(": ")[2][:120])
        return value

    def _despite_cuts(self, run: _View, step: _View, shortest: int) -> Any:
        """The value, if it is the same however the cut texts went on."""
        reads = self._reads
        settles_literals = shortest > reads.longest_literal
        # Reading a text that is absent, or of the wrong type, is an error that `&&` and `||` drop where it is moot.
        if not reads.tests_presence or (settles_literals and not reads.takes_any_type):
            with suppress(Undecided):
                return self._evaluate(*_with_cuts(run, step, lambda _: 0 if reads.tests_presence else None))
        if settles_literals:
            value = self._evaluate(*_with_cuts(run, step, self._beginning))
            if not reads.turns or (isinstance(value, bool) and reads.turns == {1 if value else -1}):
                return value
        raise Undecided("it reads a text whose end was cut off")

    def _beginning(self, text: str) -> str:
        return text.rstrip(f"{ascii_letters}{digits}_") if self._reads.matches_words else text


@cache
def _test_of_names(function: str) -> Expression:
    return Expression(f"run.state.name.{function}(run.state.text)")


def _with_cuts(run: _View, step: _View, instead: Callable[[str], object]) -> tuple[_View, _View]:
    """Each cut text is replaced, or left out for None."""

    def changed(view: _View) -> _View:
        if IS_CUT not in view:
            return view
        texts = {field: instead(view[field]) for field in TEXTS if field in view}
        return {field: value for field, value in (view | texts).items() if value is not None or field not in texts}

    return changed(run) | {name: [*map(changed, run[name])] for name in _LISTS if name in run}, changed(step)
