"""What a check can say of a run in which it is not known which of a tool's `cases` a call falls under."""

from collections.abc import Iterable, Iterator
from functools import wraps
from typing import Any

from msgspec.structs import replace

from otel_trajeval.checks.check import Check, Result
from otel_trajeval.checks.hit import Hit, LateHit
from otel_trajeval.checks.run import Run

_WEIGHT = {"warn": 0, "fail": 1, None: 2}


def under_every_case(check: Check) -> Check:
    """It runs on each reading of the run. What only some of the readings show is `unknown`."""

    @wraps(check.function)
    def function(run: Run, settings: Any) -> Iterable[Result]:
        if not run.readings:
            return check.function(run, settings)
        found = [{_identity(one): one for one in check.function(each, settings)} for each in run.readings]
        return _agreed(found, f"; which of a tool's cases applies cannot be decided: {run.undecided}")

    # Whether a call writes may differ between the readings.
    return replace(check, function=function, only_with=None if check.only_with == "write" else check.only_with)


def _agreed(found: list[dict[object, Result]], why: str) -> Iterator[Result]:
    for identity, result in {key: one for results in reversed(found) for key, one in results.items()}.items():
        alike = [results[identity] for results in found if identity in results]
        is_agreed = len(alike) == len(found)
        if isinstance(result, Hit):
            hits = [one for one in alike if isinstance(one, Hit)]
            if is_agreed and not any(hit.unknown for hit in hits):
                yield min(hits, key=lambda hit: _WEIGHT[hit.at_most])
            else:
                gravest = max(hits, key=lambda hit: _WEIGHT[hit.at_most])
                is_open_anyway = is_agreed and all(hit.unknown for hit in hits)
                yield gravest if is_open_anyway else replace(gravest, message=gravest.message + why, unknown=True)
        elif is_agreed:
            yield result
        elif isinstance(result, LateHit):
            yield replace(result, hit=replace(result.hit, message=result.hit.message + why, unknown=True))


def _identity(result: Result) -> object:
    if isinstance(result, Hit):
        return tuple(result.steps) or result.message, result.agent, result.tool, result.flag, result.about
    return repr(result)
