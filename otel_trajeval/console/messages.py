"""What passes between the console's server and its query process."""

import pickle
from typing import NamedTuple

import msgspec

from otel_trajeval.console.problem import Problem

HEAD = 8  # bytes that give a message's length


class Request(NamedTuple):
    name: str
    query: dict[str, str]
    body: bytes | None = None  # of a mark


class Reply(NamedTuple):
    status: int
    body: bytes
    content_type: str = "application/json"


def refusal(problem: Problem) -> Reply:
    return Reply(problem.status, msgspec.json.encode({"title": problem.title, "message": problem.message}))


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(HEAD) + data
