"""From a request's path to its answer. This runs in the query process."""

import logging
from collections.abc import Callable
from typing import Any

import msgspec

from otel_trajeval.console import calls, changes, details, listing, marking, overview
from otel_trajeval.console.messages import Reply, Request, refusal
from otel_trajeval.console.problem import Problem
from otel_trajeval.console.scope import Query
from otel_trajeval.console.store import Store
from otel_trajeval.history import Unreachable
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

_VIEWS: dict[str, Callable[[Store, Query], Any]] = {
    "overview": overview.overview,
    "scopes": listing.scopes,
    "choices": listing.choices,
    "runs": listing.runs,
    "run": details.run,
    "conversation": details.conversation,
    "tools": calls.tools,
    "edges": calls.edges,
    "noticed": changes.noticed,
    "comparison": changes.comparison,
    "marks": marking.precision,
}
_UNREACHABLE = (
    "Check history.location, and this process's right to read it; then reload. The service goes on checking runs "
    "meanwhile, and holds their rows up to history.outbox_size."
)


def answer(store: Store, request: Request) -> Reply:
    try:
        if request.body is not None:
            return Reply(200, msgspec.json.encode(marking.mark(store, request.body)))
        if request.name == "labels.zip":
            return Reply(200, marking.sheet(store, request.query), "application/zip")
        if request.name not in _VIEWS:
            raise Problem(404, "No such view", "Reload the page, which may come from another release.")
        return Reply(200, msgspec.json.encode(_VIEWS[request.name](store, request.query)))
    except Problem as problem:
        return refusal(problem)
    except Unreachable as error:
        return refusal(Problem(503, "The history cannot be reached", f"{_sentence(error)} {_UNREACHABLE}"))
    except InputError as error:
        return refusal(Problem(503, "The history cannot be read", _sentence(error)))
    except Exception:
        log.exception("the console could not answer %s", request.name)
        return refusal(Problem(500, "Something went wrong", "This is a fault in trajeval. Its log has the details."))


def _sentence(error: Exception) -> str:
    return f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
