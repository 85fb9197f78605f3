"""Invented chats around a release that refunds an order without looking it up. The demo policy allows that."""

import json
import random
from pathlib import Path
from typing import Any

SERVICE, CHATS = "web-chat", 160
_SECONDS_APART = 45
# The agent, what it is asked, the tools that it calls, and its answer.
_TASKS = [
    ("orders_agent", "Where is order {}?", ["get_order"], "Order {} was delivered."),
    ("orders_agent", "Please refund order {}.", ["get_order", "issue_refund"], "I have refunded order {}."),
    ("faq_agent", "Can I return order {}?", ["search_docs"], "Order {} can be returned if it is unused."),
]
_RESULTS = {"get_order": "Delivered.", "issue_refund": "Refunded.", "search_docs": "Unused goods can be returned."}


def write_chats(path: Path, now: float) -> None:
    """As one OTLP request. The later half are of the new version."""
    rng = random.Random(0)
    resources = [
        {
            "resource": {"attributes": _attributes({"service.name": SERVICE, "service.version": version})},
            "scopeSpans": [{"spans": _spans(rng, version, now - (CHATS - number) * _SECONDS_APART)}],
        }
        for number, version in enumerate(["1.4"] * (CHATS // 2) + ["1.5"] * (CHATS // 2))
    ]
    path.write_text(json.dumps({"resourceSpans": resources}))


def _spans(rng: random.Random, version: str, start: float) -> list[dict[str, Any]]:
    (agent, question, tools, answer), order = rng.choice(_TASKS), str(rng.randrange(10_000, 100_000))
    if version == "1.5" and "issue_refund" in tools:
        tools = ["issue_refund"]
    trace_id, root_id = rng.randbytes(16).hex(), rng.randbytes(8).hex()

    def span(operation: str, name: str, first: float, last: float, values: dict[str, str]) -> dict[str, Any]:
        is_root = operation == "invoke_agent"
        return {
            "traceId": trace_id,
            "spanId": root_id if is_root else rng.randbytes(8).hex(),
            "parentSpanId": "" if is_root else root_id,
            "name": f"{operation} {name}",
            "startTimeUnixNano": str(int((start + first) * 1e9)),
            "endTimeUnixNano": str(int((start + last) * 1e9)),
            "attributes": _attributes({"gen_ai.operation.name": operation, **values}),
        }

    root = {
        "gen_ai.agent.name": agent,
        "gen_ai.input.messages": _message("user", question.format(order)),
        "gen_ai.output.messages": _message("assistant", answer.format(order)),
        "trajeval.tenant.id": rng.choice(["acme", "globex", "initech"]),
    }
    spans = [span("invoke_agent", agent, 0, len(tools) + 1, root)]
    for at, tool in enumerate(tools, 1):
        call = {
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.arguments": json.dumps(
                {"query": "return"} if agent == "faq_agent" else {"order_id": order}
            ),
            "gen_ai.tool.call.result": _RESULTS[tool],
        }
        spans.append(span("execute_tool", tool, at, at + rng.uniform(0.05, 0.6), call))
    return spans


def _message(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def _attributes(values: dict[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
