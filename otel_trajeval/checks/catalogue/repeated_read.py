import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.analysis.tool_names import kind_of
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")
_HELD = 0.9  # of a part's pairs of words. The rest may be a heading such as "page 2 of 5".
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,9}[\t:|\u2192]", re.MULTILINE)
_PART = 0.75  # of the whole, at most. Records of one shape are alike in length, and share most of their words.
_MAX_SUBJECTS, _MAX_TEXT = 4, 1_000_000


class RereadSettings(Settings, frozen=True):
    threshold: Annotated[int, Meta(ge=1)] = 2


@check("planning", "warn", needs=["arguments", "results"])
def repeated_read(run: Run, settings: RereadSettings) -> Iterator[Hit]:
    """One agent read something, then read two or more parts of it again, with no write or user message in between.

    For example, it read a whole file, and then two ranges of its lines. A part is a shorter result whose text was in
    the earlier result, from a call that shares an argument with the earlier call, such as a path. A tool whose name
    suggests a write counts as a write.

    Cannot see: the same content in another format, or that the first result was no longer in the model's context.
    """
    if len(run.calls) <= settings.threshold:
        return
    reported: set[int] = set()
    for calls in _by_subject(run):
        if len(calls) <= settings.threshold:
            continue
        for whole, parts in _parts(calls):
            steps = [part.index for part in parts]
            if len(parts) >= settings.threshold and reported.isdisjoint(steps):
                reported.update(steps)
                tool = parts[0].tool
                message = f"{whole.actor} read again with {tool}, {at(steps)}, parts of what step {whole.index} gave"
                yield Hit(message, [whole.index, *steps], whole.step.actor, tool, tool)


def _by_subject(run: Run) -> Iterator[list[Call]]:
    groups: dict[tuple[int, str | None, object], list[Call]] = {}
    stretch = position = 0
    for call in run.calls:
        stretch += any(step.kind == "user_message" for step in run.trajectory.steps[position : call.index])
        position = call.index
        if call.writes or kind_of(call.tool) == "write":
            stretch += 1
        elif call.step.output and call.cause is None and call.key is not None and call.certain:
            args = islice((call.step.args or {}).items(), _MAX_SUBJECTS)
            for subject in dict.fromkeys(v if type(v) is str else (k, v) for k, v in args if type(v) in (str, int)):
                groups.setdefault((stretch, call.step.actor, subject), []).append(call)
    return iter(groups.values())


def _parts(calls: list[Call]) -> Iterator[tuple[Call, list[Call]]]:
    """The longest result so far, with the later ones that it held."""
    whole, held = calls[0], None
    parts: dict[str, Call] = {}
    for call in calls[1:]:
        text, whole_text = call.step.output or "", whole.step.output or ""
        if len(text) > len(whole_text):
            yield whole, list(parts.values())
            whole, held, parts = call, None, {}
        elif (
            len(text) <= min(_PART * len(whole_text), _MAX_TEXT)
            and call.key != whole.key
            and call.step.is_cut is not True
        ):
            held = _pairs(whole_text) if held is None else held
            pairs = _pairs(text)
            if pairs and len(pairs & held) >= _HELD * len(pairs):
                parts.setdefault(text, call)
    yield whole, list(parts.values())


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(_WORD.findall(_LINE_NUMBER.sub("", _ESCAPE.sub("\n", text[:_MAX_TEXT])))))
