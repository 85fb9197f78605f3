"""Scripts that stand in for a model, so that the example needs no key. Both planners give the same answers."""

import re
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from pydantic_ai import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

# A script yields tool calls, is sent each one's result (None for an error), and returns its answer.
Script = Generator[tuple[str, dict[str, Any]], Any, str]
Plan = Callable[[str], Script]


def scripted_model(plan: Plan) -> FunctionModel:
    def reply(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
        parts: list[Any] = [part for message in messages for part in message.parts]
        script = plan(next(part.content for part in parts if part.part_kind == "user-prompt"))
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


def handle_order(request: str) -> Script:
    order_id = order_in(request)
    order = None
    while order is None:
        order = yield "get_order", {"order_id": order_id}
    if "refund" in request.lower() and "total" in order:
        yield "issue_refund", {"order_id": order_id, "amount": order["total"]}
        return f"I have refunded {order['total']} for order {order_id}."
    return f"Order {order_id} is {order['status']}."


def handle_order_wastefully(request: str) -> Script:
    """Looks for an order's status in the help pages, and then fetches the order twice."""
    if "refund" not in request.lower():
        yield "search_docs", {"query": request}
        yield "get_order", {"order_id": order_in(request)}
    return (yield from handle_order(request))


class Planner(NamedTuple):
    supervisor: Plan
    orders: Plan
    faq: Plan


PLANNERS = {
    "careful": Planner(route, handle_order, answer_from_docs),
    "wasteful": Planner(route, handle_order_wastefully, answer_from_docs),
}
