"""Turns what a caller passes into what files would have given, or says what is wrong with it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from otel_trajeval.api.functions import Checks, checks_from
from otel_trajeval.api.result import Result
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.dialects.transcripts import is_transcript
from otel_trajeval.documents import Document
from otel_trajeval.documents.given import document_from, list_method, path_from, plain, wrong_type
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import load_goldens
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.policy.loading import policy_from
from otel_trajeval.recorded.runs import load_runs

File = str | PathLike[str]
Policy = File | Mapping[str, Any]
Runs = File | Trajectory | Mapping[str, Any] | Iterable[Any]

_A_RUN = "a path, a Trajectory, a list of messages or a dict"


def evaluator_from(policy: object, goldens: object = None, checks: Checks = ()) -> Evaluator:
    """Raises `InputError` with the mistakes of the policy and of the goldens."""
    own, problems = checks_from(checks), list[str]()
    try:
        check_set = CheckSet(policy_from(policy), own)
    except InputError as error:
        problems += error.problems
    try:
        library = load_goldens(None if goldens is None else path_from(goldens, "goldens"))
    except InputError as error:
        problems += error.problems
    if problems:
        raise InputError(*problems)
    return Evaluator(check_set, library)


def runs_from(runs: object, evaluator: Evaluator) -> Iterator[Trajectory]:
    """In their order. Neighbouring files and dicts are read together, since a trace may be spread over them."""
    for are_read, group in groupby(_sources(runs), key=lambda source: isinstance(source, Trajectory)):
        sources: list[Any] = list(group)
        yield from sources if are_read else load_runs(sources, evaluator=evaluator)


def _sources(runs: object) -> list[Path | Document | Trajectory]:
    if isinstance(runs, str | PathLike | Trajectory | Mapping):
        return [_source(runs, "runs")]
    if hasattr(runs, "columns"):  # iterating gives the names of a data frame's columns, which would pass for paths
        raise InputError("runs: a data frame is not a list of runs; pass the column that holds their messages")
    if isinstance(runs, bytes | bytearray) or not isinstance(runs, Iterable) or hasattr(runs, "model_dump"):
        raise wrong_type("runs", f"{_A_RUN}, or several of those", runs)
    items = list(runs)
    if any(_is_message(item) for item in items):
        return [_source(items, "runs")]
    return [_source(item, f"runs[{index}]") for index, item in enumerate(items)]


def _is_message(item: object) -> bool:
    is_object = isinstance(item, Mapping) or hasattr(item, "model_dump") or hasattr(item, "__dataclass_fields__")
    if not is_object or isinstance(item, Result):
        return False
    data = document_from(item, "runs").data
    return is_transcript([data]) and not is_transcript(data)


def _source(value: object, name: str) -> Path | Document | Trajectory:
    if isinstance(value, str | PathLike):
        return path_from(value, name)
    if isinstance(value, Trajectory):
        try:  # a struct does not check the types that it is built with
            checked = msgspec.convert(msgspec.to_builtins(value, enc_hook=plain), type(value))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{name}: not a valid Trajectory: {error}") from None
        return value if checked == value else checked
    if not isinstance(value, Mapping | list | tuple) and not list_method(value):
        raise wrong_type(name, _A_RUN, value)
    document = document_from(value, name)
    if not document.data:
        raise InputError(f"{name}: it is empty; expected {_A_RUN}")
    return document
