"""Our own trajectories, and goldens, as `show` prints them or as people type them."""

from collections.abc import Iterator
from typing import Any

from otel_trajeval.documents import Document
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.goldens import Golden
from otel_trajeval.model import Trajectory


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "steps" in data


def read(document: Document) -> Iterator[Trajectory]:
    kind = Golden if document.data.keys() & {"expect", "version"} else Trajectory
    yield read_trajectory(document, kind, omitted_args={})
