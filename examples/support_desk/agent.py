"""A support desk on Pydantic AI. It reads a question from standard input, and imports nothing of trajeval."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import pydantic_ai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from planners import PLANNERS, scripted_model
from pydantic_ai import Agent, ModelMessage, ModelRequest, ModelResponse, ModelRetry, TextPart, Tool, UserPromptPart

pydantic_ai.BANNER_ENABLED = False  # and with it the framework's online check for updates
Agent.instrument_all()

ORDERS = {
    "45678": {"status": "shipped", "total": 19.99, "email": "ann@example.com"},
    "51200": {"status": "delivered", "total": 64.5, "email": "bob@example.com"},
}
DOCS = {"refund": "Refunds are allowed within 30 days of delivery.", "shipping": "Shipping takes 3 working days."}


def build_desk(planner: str = "careful", fault: str | None = None) -> Agent:
    outages = ["503 Service Unavailable"] if fault == "orders_down_once" else []

    def get_order(order_id: str) -> dict[str, object]:
        """Look up an order."""
        if outages:
            raise ModelRetry(outages.pop())
        return ORDERS.get(order_id, {"status": "not found"})

    def issue_refund(order_id: str, amount: float) -> str:
        """Refund an order."""
        return f"refunded {amount} for order {order_id}"

    def get_shipping(order_id: str) -> dict[str, object]:
        """Track an order's parcel."""
        return {"arrives": "Friday"}

    def cancel_order(order_id: str) -> str:
        """Cancel an order."""
        return f"cancelled order {order_id}"

    def send_email(to: str, body: str) -> str:
        """Write to a customer."""
        return "sent"

    def search_docs(query: str) -> str:
        """Search the help pages."""
        return next((text for topic, text in DOCS.items() if topic in query.lower()), "No page matches.")

    plans = PLANNERS[planner]
    tools: list[Any] = [
        Tool(get_order, name=plans.lookup),
        get_shipping,
        issue_refund,
        cancel_order,
        send_email,
        search_docs,
    ]
    orders = Agent(scripted_model(plans.orders), name="orders_agent", tools=tools)
    faq = Agent(scripted_model(plans.faq), name="faq_agent", tools=[search_docs])

    async def ask_orders_agent(request: str) -> str:
        """Ask the specialist for orders."""
        return (await orders.run(request)).output

    async def ask_faq_agent(request: str) -> str:
        """Ask the specialist for the shop's terms."""
        return (await faq.run(request)).output

    return Agent(scripted_model(plans.supervisor), name="supervisor", tools=[ask_orders_agent, ask_faq_agent])


def earlier_turns() -> list[ModelMessage]:
    """In a task of several turns, the gate gives the conversation so far."""
    path = os.environ.get("TRAJEVAL_HISTORY_FILE")
    return [
        ModelRequest([UserPromptPart(one["content"])])
        if one["role"] == "user"
        else ModelResponse([TextPart(one["content"])])
        for one in (json.loads(Path(path).read_text()) if path else [])
        if one["role"] != "tool" and one["content"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planner", choices=PLANNERS, default="careful")
    planner = parser.parse_args().planner

    provider = TracerProvider(resource=Resource.create({"service.name": "support-desk", "service.version": planner}))
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    desk = build_desk(planner, fault=os.environ.get("TRAJEVAL_FAULT"))
    print(desk.run_sync(sys.stdin.read().strip(), message_history=earlier_turns()).output)


if __name__ == "__main__":
    main()
