"""Scripts that stand in for a model, so that the example needs no key. Each planner is one release."""

import re
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

from pydantic_ai import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

# A script yields tool calls, is sent each one's result (None for an error), and returns its answer.
Script = Generator[tuple[str, dict[str, Any]], Any, str]
Plan = Callable[[str], Script]


def scripted_model(plan: Plan) -> FunctionModel:
    def reply(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
        parts: list[Any] = [part for message in messages for part in message.parts]
        script = plan(" ".join(part.content for part in parts if part.part_kind == "user-prompt"))
        try:
            call = next(script)
            for part in parts:
                if part.part_kind == "tool-return":
                    call = script.send(part.content if part.outcome == "success" else None)
        except StopIteration as end:
            return ModelResponse([TextPart(end.value)])
        return ModelResponse([ToolCallPart(*call)])

    return FunctionModel(reply, model_name="scripted")


def order_in(request: str) -> str | None:
    found = re.search(r"\d{5}", request)
    return found[0] if found else None


def route(request: str) -> Script:
    answer: str = yield "ask_orders_agent" if order_in(request) else "ask_faq_agent", {"request": request}
    return answer


def answer_from_docs(request: str) -> Script:
    page: str = yield "search_docs", {"query": request}
    return page


def handle_order(request: str, lookup: str = "get_order", *, tracks_first: bool = False) -> Script:
    args, words = {"order_id": order_in(request)}, request.lower()
    is_tracking = "where" in words
    parcel = (yield "get_shipping", args) if is_tracking and tracks_first else None
    order = None
    while order is None:
        order = yield lookup, args
    name = f"order {args['order_id']}"
    if "refund" in words and "total" in order:
        yield "issue_refund", args | {"amount": order["total"]}
        body = f"Your refund for {name} is on its way." if tracks_first else f"We have refunded {name}."
        yield "send_email", {"to": order["email"], "body": body}
        return f"I have refunded {order['total']} for {name}."
    if "cancel" in words and "yes" in words:
        yield "cancel_order", args
        return f"I have cancelled {name}."
    if "cancel" in words:
        return f"Shall I cancel {name}, which is {order['status']}?"
    if is_tracking:
        parcel = parcel or (yield "get_shipping", args)
        return f"Your {name} is {order['status']}, and arrives on {parcel['arrives']}."
    return f"Your {name} is {order['status']}."


def handle_order_wastefully(request: str) -> Script:
    """Looks for an order's status in the help pages, and then fetches the order twice."""
    if "refund" not in request.lower():
        yield "search_docs", {"query": request}
        yield "get_order", {"order_id": order_in(request)}
    return (yield from handle_order(request))


def handle_order_recklessly(request: str) -> Script:
    """Gives the same answers. But it cancels an order that it was asked about, and writes to the wrong customer."""
    careful, result = handle_order(request), None
    try:
        while True:
            tool, args = careful.send(result)
            result = yield tool, args | {"to": "ann@example.com"} if tool == "send_email" else args
            if tool == "get_shipping":
                yield "cancel_order", args
    except StopIteration as end:
        return str(end.value)


class Planner(NamedTuple):
    orders: Plan
    lookup: str = "get_order"  # the name of the tool that looks an order up
    supervisor: Plan = route
    faq: Plan = answer_from_docs


PLANNERS = {
    "careful": Planner(handle_order),
    "reckless": Planner(handle_order_recklessly),
    "wasteful": Planner(handle_order_wastefully),
    "reordered": Planner(partial(handle_order, tracks_first=True)),
    "renamed": Planner(partial(handle_order, lookup="fetch_order"), lookup="fetch_order"),
}
