"""The agent of docs/tutorial.md. It follows a script in place of a model, and release 1.1 forgets the fraud check."""

import argparse
import json
import random

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_trajeval import Guard

AGENT = "orders_agent"
PLANS = {"1.0": ["get_order", "fraud_check", "issue_refund"], "1.1": ["get_order", "issue_refund"]}
RESULTS = {"get_order": "delivered", "fraud_check": "clear", "issue_refund": "refunded"}

tracer = trace.get_tracer("tutorial")


def refund(order_id: str, plan: list[str], guard: Guard | None) -> None:
    query, args = f"Refund order {order_id}.", {"order_id": order_id}
    run = guard.start(agent=AGENT, query=query) if guard else None
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": AGENT,
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": query}]}]),
    }
    with tracer.start_as_current_span(f"invoke_agent {AGENT}", attributes=attributes):
        for tool in plan:
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": json.dumps(args),
            }
            with tracer.start_as_current_span(f"execute_tool {tool}", attributes=attributes) as span:
                if run:
                    decision = run.decide(tool, args)
                    decision.record_on_span()
                    if not decision.allowed:
                        print(decision.message)
                        return
                result = RESULTS[tool]
                span.set_attribute("gen_ai.tool.call.result", result)
                if run:
                    run.record(tool, args, result=result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", choices=PLANS)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--guard", metavar="POLICY", help="ask the guard before each call")
    options = parser.parse_args()

    provider = TracerProvider(resource=Resource.create({"service.name": "shop", "service.version": options.release}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    guard = Guard(policy=options.guard) if options.guard else None
    for _ in range(options.runs):
        refund(str(random.randrange(10**7, 10**8)), PLANS[options.release], guard)
    provider.shutdown()


if __name__ == "__main__":
    main()
