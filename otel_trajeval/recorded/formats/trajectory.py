"""Our own trajectories, and goldens, as `show` prints them or as people type them."""

from collections.abc import Iterator
from typing import Any

from otel_trajeval.documents import Document
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.goldens import Golden
from otel_trajeval.model import Trajectory

NAME = "its own trajectories"


def recognises(data: Any) -> bool:
    """Many other documents have `steps` too."""
    if not isinstance(data, dict) or "steps" not in data:
        return False
    if not isinstance(steps := data["steps"], list) or not steps:
        return len(data.keys() & Golden.__struct_fields__) * 2 >= len(data)
    return any(isinstance(step, dict) and step.keys() & {"kind", "actor"} for step in steps)


def read(document: Document) -> Iterator[Trajectory]:
    kind = Golden if document.data.keys() & {"expect", "version"} else Trajectory
    yield read_trajectory(document, kind, omitted_args={})
