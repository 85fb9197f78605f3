"""A chat transcript: a list of messages, or a request to a model API that holds one."""

import logging
from collections.abc import Iterator
from typing import Any

from otel_trajeval.dialects.transcripts import is_transcript, read_transcript
from otel_trajeval.documents import Document
from otel_trajeval.model import Gap, Trajectory

log = logging.getLogger(__name__)

NAME = "chat transcripts"


def recognises(data: Any) -> bool:
    return is_transcript(data)


def read(document: Document) -> Iterator[Trajectory]:
    run, unread = read_transcript(document.data)
    if not run.steps and not unread:
        run.gaps.append(Gap.MODEL_CALLS)
        unread.append(((), "no message is the assistant's"))
    for place, problem in unread[:1]:
        log.warning("%s%s", document.problem(place, problem), f" (and {len(unread) - 1} more)" * (len(unread) > 1))
    yield run
