"""A folder of goldens."""

import hashlib
from pathlib import Path

import msgspec

from otel_trajeval.documents import Document, read_documents
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.goldens.golden import Golden, signatures
from otel_trajeval.model import InputError, Trajectory


class Library:
    def __init__(self, goldens: list[Golden]) -> None:
        self.goldens = goldens
        self.version = hashlib.sha256(msgspec.json.encode(goldens)).hexdigest()[:12] if goldens else None
        self._by_task: dict[str | None, list[Golden]] = {}
        for golden in goldens:
            self._by_task.setdefault(golden.task_id, []).append(golden)
        self._signatures = {id(golden): (golden.kinds, signatures(golden, golden.kinds)) for golden in goldens}

    def of_task(self, run: Trajectory) -> list[Golden]:
        return _for_service(self._by_task.get(run.task_id, []), run)

    def pair(self, run: Trajectory) -> Golden | None:
        """The nearest of its task's goldens. For a run of no known task, the nearest that has a step in common."""
        own = self.of_task(run)
        candidates = own or _for_service(self.goldens, run)
        if not candidates:
            return None
        from rapidfuzz.distance import Levenshtein

        paths: dict[frozenset[str], list[str]] = {}

        def distance(golden: Golden) -> float:
            kinds, expected = self._signatures[id(golden)]
            if kinds not in paths:
                paths[kinds] = signatures(run, kinds)
            return Levenshtein.normalized_distance(paths[kinds], expected)

        nearest = min(candidates, key=distance)
        return nearest if own or distance(nearest) < 1 else None


def _for_service(goldens: list[Golden], run: Trajectory) -> list[Golden]:
    return [golden for golden in goldens if golden.service is None or run.service in (None, golden.service)]


def load_goldens(folder: Path | None) -> Library:
    """Raises `InputError` with the mistakes of every file."""
    if folder is None:
        return Library([])
    if not folder.exists():
        raise InputError(f"{folder}: no such folder of goldens")
    files = [folder] if folder.is_file() else sorted(filter(_is_golden_file, folder.rglob("*")))
    goldens: list[Golden] = []
    problems: list[str] = []
    for path in files:
        try:
            goldens += [_read_golden(entry) for document in read_documents(path) for entry in document.entries()]
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return Library(goldens)


def _is_golden_file(path: Path) -> bool:
    # A Kubernetes ConfigMap keeps a second copy of each file in a folder whose name starts with two dots.
    hidden = path.name.startswith(".") or path.parent.name.startswith("..2")
    return path.suffix.lower() in (".yaml", ".yml", ".json") and not hidden and path.is_file()


def _read_golden(document: Document) -> Golden:
    golden = read_trajectory(document, Golden, omitted_args=None)
    if not golden.task_id:
        raise InputError(document.problem((), "a golden needs a task_id"))
    return golden
