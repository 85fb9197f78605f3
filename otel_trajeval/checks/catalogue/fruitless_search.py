import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from otel_trajeval.checks.analysis.repeats import only_reads
from otel_trajeval.checks.analysis.results import Results
from otel_trajeval.checks.analysis.tool_names import kind_of
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import leaves

_LONGEST = 400  # characters. A longer result says more than that nothing was found.
_MAX_ARGUMENTS = 20
_NOTHING = re.compile(r"\b(?:no|none|nothing|not|zero|0)\b|n't\b", re.IGNORECASE)
_OF_FINDING = re.compile(r"\b(?:found|find|match|result|hit)", re.IGNORECASE)


class SearchSettings(Settings, frozen=True):
    threshold: Annotated[int, Meta(ge=2)] = 4


@check("planning", "warn", needs=["arguments", "results"], only_with="repeat")
def fruitless_search(run: Run, settings: SearchSettings) -> Iterator[Hit]:
    """One agent searched four times in a row with the same tool and different arguments, and found nothing.

    A search found nothing if it returned an empty list, or a short result that says so. If the tool's name suggests a
    search, getting the same short result for every query counts too. Calls that a model requested together count as
    one, and a user message restarts the count.

    Cannot see: results that are useless but not empty, or that the task was to look in each place.
    """
    if len(run.calls) - len({call.step.name for call in run.calls}) < settings.threshold - 1:
        return
    results = Results(run.trajectory)
    for calls in _by_tool(run):
        if len(calls) < settings.threshold:
            continue
        for answer, group in groupby(calls, lambda asked: _answer(asked[1], results)):
            requests, streak = zip(*group, strict=True)
            attempts = min(len(set(requests)), len({call.key for call in streak}))
            if answer is not None and attempts >= settings.threshold:
                first, steps = streak[0], [call.index for call in streak]
                message = (
                    f"{first.actor} called {first.tool} {len(steps)} times with changing arguments, {at(steps)},"
                    " and found nothing"
                )
                yield Hit(message, steps, first.step.actor, first.tool, f"{first.tool}:{len(steps)}")


def _by_tool(run: Run) -> Iterable[list[tuple[int, Call]]]:
    """Each call with the step that asked for it: the last model call, or with none the call itself."""
    groups: dict[tuple[int, str | None, str], list[tuple[int, Call]]] = {}
    calls = {call.index: call for call in run.calls}
    turn, request = 0, None
    for index, step in enumerate(run.trajectory.steps):
        turn += step.kind == "user_message"
        request = index if step.kind == "llm_call" else request
        call = calls.get(index)
        if call and call.certain and call.cause != "transient" and not call.writes and kind_of(call.tool) != "write":
            groups.setdefault((turn, step.actor, call.tool), []).append((index if request is None else request, call))
    return groups.values()


def _answer(call: Call, results: Results) -> str | None:
    """Empty for a result that is nothing, None for one that is something, else a text that is nothing if it recurs."""
    text = results.text(call)
    if text is None or call.key is None or call.step.is_cut is True or len(text) > _LONGEST:
        return None
    is_search = kind_of(call.tool) == "search"
    if not (is_search if call.cause else call.step.output is not None):
        return None
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError:
        value = text.strip()
    asked = [one for _, one in leaves(call.step.args)[:_MAX_ARGUMENTS] if isinstance(one, str)]
    # A command that prints nothing has usually worked.
    if _is_empty_list(value, asked, is_search) or (value in ("", None, {}) and only_reads(call)):
        return ""
    if isinstance(value, str) and len(value) <= _LONGEST // 2 and _NOTHING.search(value) and _OF_FINDING.search(value):
        return ""
    if not is_search or isinstance(value, list):
        return None
    for echo in asked:
        text = text.replace(echo, "")
    return results.gist(text)


def _is_empty_list(value: Any, asked: list[str], is_search: bool) -> bool:
    """`[]`, or `{"hits": [], "total": 0}`. A record with an empty list among its facts is something."""
    if not isinstance(value, dict):
        return bool(value == [])
    lists = [item for item in value.values() if isinstance(item, list)]
    is_bare = is_search or all(not item or item is True or item in asked for item in value.values())
    return is_bare and bool(lists) and not any(lists)
