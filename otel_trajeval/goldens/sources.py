"""References such as `<email from request>`: a value that a golden cannot hold, named by where the run got it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from otel_trajeval.checks.analysis.word_search import find_word
from otel_trajeval.goldens.arguments import Difference, Modes, difference, modes_for
from otel_trajeval.goldens.free_text import is_unordered
from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.goldens.masks import HASHED, REFERENCE, Masks
from otel_trajeval.goldens.pairing import in_any_order
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import as_text, holds_mask

ANY_KIND = "value"
_REFERENCE_OR_KIND = re.compile(rf"{REFERENCE.pattern}|<[\w.-]{{1,64}}>")


def texts_before(run: Trajectory, index: int) -> dict[str, str]:
    """The sources that are no step of the run, by their names in a reference."""
    said = [step.output for step in run.history if step.kind == "user_message"]
    said += [run.query, *(step.output for step in run.steps[:index] if step.kind == "user_message")]
    results = [step.output for step in run.history if step.kind in ("tool_call", "retrieval")]
    texts: dict[str, list[str | None]] = {"request": said, "history": results, "instructions": [*run.instructions]}
    return {name: "\n".join(filter(None, pieces)) for name, pieces in texts.items()}


def placeholders(text: str, kind: str) -> list[str]:
    """The different values of one kind in a redacted text, in order."""
    return list(dict.fromkeys(found[0] for found in HASHED.finditer(text) if found[1] == kind))


def mentions(text: str, value: Any) -> bool:
    if type(value) is float and value.is_integer():
        value = int(value)
    needle = as_text(value).lower().lstrip("#").strip() if type(value) in (str, int, float) else ""
    return bool(needle) and find_word(needle, text.lower()) >= 0


class CallComparer:
    """Compares the arguments of a run's calls with those of a golden's steps."""

    def __init__(self, run: Trajectory, golden: Golden, masks: Masks) -> None:
        self._run, self._golden, self._masks = run, golden, masks
        self._expect = golden.expect or Expect(args="ignore")
        self._is_source: dict[tuple[int, int], bool] = {}
        self.uncalled_source: str | None = None  # a tool without whose result a value could not be told right or wrong

    def difference(self, want: Step, index: int, *, subset: bool = False) -> Difference | None:
        """With `subset`, the call may have more arguments."""
        if want.args is None:
            return None
        modes: Modes = modes_for(want.name, self._expect)
        if subset and modes["*"] == "exact":
            modes = modes | {"*": "subset"}
        seen, is_lenient = self._run.steps[index].args, self._expect.match == "effects"
        compare = partial(difference, modes=modes, masks=self._masks, was_given=partial(self._was_given, index))
        if is_lenient and seen:
            shared = want.args.keys() & seen.keys()
            seen = seen | {key: _as_expected(key, want.args[key], seen[key], compare, is_read=subset) for key in shared}
        return compare(want.args, seen, lenient=is_lenient)

    def _was_given(self, index: int, key: str, expected: str, seen: Any) -> bool | None:
        """None when the record does not show what the source gave."""
        if type(seen) is str and holds_mask(seen):
            return None
        if (whole := REFERENCE.fullmatch(expected)) and whole["kind"] == ANY_KIND:
            texts, _ = self._texts(self._run, whole["source"], index)
            return True if any(mentions(text or "", seen) for text in texts) else _false_unless_hidden(texts)
        # Equal values get equal placeholders, so a run that is redacted already compares as well as a raw one.
        is_redacted = type(seen) is str and HASHED.search(seen) is not None
        run, text = (self._run, seen) if is_redacted else (self._masks.redacted_run, self._masks.redacted(key, seen))
        if type(text) is not str or HASHED.sub("<>", text) != _REFERENCE_OR_KIND.sub("<>", expected):
            return False
        pairs = zip(_REFERENCE_OR_KIND.finditer(expected), HASHED.finditer(text), strict=False)
        answers = [self._holds(run, reference, found[0], index) for reference, found in pairs if reference["source"]]
        return False if False in answers else None if None in answers else True

    def _holds(self, run: Trajectory, reference: re.Match[str], placeholder: str, index: int) -> bool | None:
        texts, is_named = self._texts(run, reference["source"], index)
        offers = [placeholders(text or "", reference["kind"]) for text in texts]
        if is_named and (number := int(reference["number"] or 0)):
            offers = [values[number - 1 : number] for values in offers]
        offered = {value for values in offers for value in values}
        if placeholder not in offered:
            return _false_unless_hidden(texts)
        if is_named or len(offered) == 1:
            return True
        # The run took another way to the value. With several on offer, nothing says which is the right one.
        self.uncalled_source = self._golden.steps[int(reference["source"].removeprefix("step ")) - 1].name
        return None

    def _texts(self, run: Trajectory, source: str, index: int) -> tuple[list[str | None], bool]:
        """What the source gave before that step, or None where it is hidden; and whether the run had that source."""
        others = texts_before(run, index)
        if source in others:
            is_hidden = not others[source] or (source == "history" and Gap.HISTORY in run.gaps)
            return [others[source], *[None] * is_hidden], True
        number = int(source.removeprefix("step ")) - 1
        earlier = [at for at in range(index) if run.steps[at].kind in ("tool_call", "retrieval")]
        same_tool = [at for at in earlier if self._run.steps[at].name == self._golden.steps[number].name]
        chosen = [at for at in same_tool if self._matches(number, at)] if same_tool else earlier
        texts = [text for at in chosen for text in _result(run.steps[at])] + [None] * bool(run.structural_gaps)
        return (texts, True) if same_tool else ([*texts, *others.values()], False)

    def _matches(self, number: int, index: int) -> bool:
        if (number, index) not in self._is_source:
            found = self.difference(self._golden.steps[number], index, subset=True)
            self._is_source[number, index] = found is None or found.hidden
        return self._is_source[number, index]


def _as_expected(
    key: str, expected: Any, seen: Any, compare: Callable[..., Difference | None], *, is_read: bool
) -> Any:
    """The value seen, without what changes nothing: the order of a set, or more words around what was looked up."""
    if is_read and type(seen) is str and mentions(seen, expected):
        return expected
    if type(expected) is list and type(seen) is list and len(expected) == len(seen) and is_unordered(key):
        pairs = in_any_order(
            [[at for at, item in enumerate(seen) if not compare({key: one}, {key: item})] for one in expected]
        )
        if len(pairs) == len(seen):
            return [seen[at] for at in sorted(pairs, key=pairs.__getitem__)]
    return seen


def _result(step: Step) -> Iterator[str | None]:
    if step.output is not None or not step.error:
        yield step.output
    if step.is_cut is True:
        yield None


def _false_unless_hidden(texts: list[str | None]) -> bool | None:
    return None if any(text is None or holds_mask(text) for text in texts) else False
