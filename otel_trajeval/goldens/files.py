"""Reads a folder of goldens, in our format and in others."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from otel_trajeval.documents import Checker, Document, describe_os_error, read_documents
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.goldens.formats import adk, cases, transcript
from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.goldens.library import Library
from otel_trajeval.goldens.masks import REFERENCE
from otel_trajeval.model import InputError
from otel_trajeval.model.content import as_text
from otel_trajeval.policy.globs import matches

log = logging.getLogger(__name__)

_FORMATS = (adk, transcript, cases)


def load_goldens(folder: Path | None) -> Library:
    """A folder, or one file. Raises `InputError` with the mistakes of every file."""
    return Library([golden for _, golden in read_goldens(folder)] if folder else [])


def read_goldens(folder: Path) -> list[tuple[Path, Golden]]:
    if not folder.exists():
        raise InputError(f"{folder}: no such folder of goldens")
    files = [folder] if folder.is_file() else sorted(path for path in folder.rglob("*") if _is_golden(path, folder))
    found: list[tuple[Path, Golden]] = []
    problems: list[str] = []
    imported: dict[str | None, tuple[Path, Golden]] = {}
    for path in files:
        for document in _entries(path, problems):
            try:
                reader = next((each for each in _FORMATS if each.recognises(document.data)), None)
                for golden in reader.read(document) if reader else [read_golden(document)]:
                    # Goldens of one task are alternatives, so two cases that share an id would excuse each other.
                    other, first = imported.setdefault(golden.task_id, (path, golden)) if reader else (path, golden)
                    if first.query != golden.query:
                        raise InputError(
                            document.problem((), f"the id {golden.task_id!r} has another input in {other}")
                        )
                    found.append((path, golden))
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return found


def read_golden(document: Document) -> Golden:
    for step in document.data["steps"] if _has_step_list(document.data) else ():
        if isinstance(step, dict):
            step.setdefault("actor", None)
    golden = read_trajectory(document, Golden, omitted_args=None)
    checker = Checker(document)
    if not golden.task_id:
        checker.report((), "a golden needs a task_id")
    if golden.regression and golden.expect:
        checker.report(("expect",), "a regression case has no expect; put it in a golden of the same task")
    tools = {step.name for step in golden.steps if step.name and step.kind == "tool_call"}
    for pattern in golden.expect.args if golden.expect and isinstance(golden.expect.args, dict) else ():
        if pattern != "*" and not any(matches(tool, [pattern]) for tool in tools):
            checker.report_unknown(("expect", "args", pattern), "tool", pattern, {*tools, "*"})
    if golden.expect:
        _check_effects(golden.expect, tools, checker)
    for index, step in enumerate(golden.steps):
        for found in REFERENCE.finditer(as_text(step.args)) if step.args else ():
            number = int(found["source"][5:]) if found["source"].startswith("step ") else None
            if number is not None and not (0 < number <= index and golden.steps[number - 1].kind == "tool_call"):
                checker.report(("steps", index, "args"), f"{found[0]} names no earlier tool call; steps count from 1")
    checker.finish()
    return golden


def _check_effects(expect: Expect, tools: set[str], checker: Checker) -> None:
    for key in ("writes", "lookups"):
        if getattr(expect, key) is not UNSET and expect.match != "effects":
            checker.report(("expect", key), f"`{key}` is only for `match: effects`")
    for index, tool in enumerate(expect.lookups if isinstance(expect.lookups, list) else ()):
        if tool not in tools:
            checker.report_unknown(("expect", "lookups", index), "tool", tool, tools)


def _has_step_list(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("steps"), list)


def _is_golden(path: Path, folder: Path) -> bool:
    # A Kubernetes ConfigMap keeps a second copy of each file in a hidden folder, and ADK its settings beside its tests.
    is_other = any(part.startswith(".") for part in path.relative_to(folder).parts) or path.name == "test_config.json"
    return path.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl") and not is_other and path.is_file()


def _entries(path: Path, problems: list[str]) -> Iterator[Document]:
    try:
        documents = list(_json_documents(path)) if path.suffix.lower() in (".json", ".jsonl") else read_documents(path)
        if not documents:
            log.warning("%s is empty, so it defines no golden", path)
        for document in documents:
            is_one = any(each.recognises(document.data) for each in _FORMATS)
            yield from [document] if is_one else document.entries()
    except InputError as error:
        problems += error.problems


def _json_documents(path: Path) -> Iterator[Document]:
    """One, or one a line. Not through YAML, which refuses tabs and the escapes of an emoji."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text: {error.reason}") from None
    is_lines = path.suffix.lower() == ".jsonl"
    for number, piece in enumerate(text.split("\n") if is_lines else [text], 1):
        if not piece.strip():
            continue
        try:
            data = json.loads(piece, object_pairs_hook=_without_duplicate_keys)
            json.dumps(data, ensure_ascii=False).encode()  # half of a surrogate pair fails here, and not in use
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{number + error.lineno - 1}: not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}:{number}: not valid JSON: {error}") from None
        yield Document(str(path), data, line=number) if is_lines else Document(str(path), data, text=text.encode())


def _without_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return mapping
