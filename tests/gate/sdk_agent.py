"""An agent on the real SDK and one of its exporters: `python sdk_agent.py http|grpc [follow]`."""

import os
import sys
from importlib import import_module

from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

protocol, *habits = sys.argv[1:]
provider = TracerProvider()
exporters = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter")
provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter()))
tracer = provider.get_tracer("test")

caller = extract({"traceparent": os.environ["TRACEPARENT"]}) if "follow" in habits else None
agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "orders_agent"}
tool = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "get_order",
    "gen_ai.tool.call.arguments": '{"order_id": "7"}',
    "gen_ai.tool.call.result": provider.resource.attributes["trajeval.task.id"],
}
with tracer.start_as_current_span("agent", caller, attributes=agent):
    tracer.start_span("tool", attributes=tool).end()
