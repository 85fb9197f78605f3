"""Runs a snippet of docs/guard.md in its framework: python -m tests.guard.in_framework NAME [FAULT].

It reads policy.yaml, writes the spans to spans.pb, and prints the tools that ran and what the model was shown.
"""

import json
import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_trajeval import Guard
from tests.guard.manual import snippet


def _refund(order, amount):
    return "issue_refund", {"order_id": order, "amount": amount}


REPLIES = [
    [_refund("1", 40), ("delete_order", {"order_id": "1"})],
    [("get_order", {"order_id": "1"})],
    [_refund("1", 40), _refund("1", 40)],
    [_refund("1", 400)],
]
FAULT = "".join(sys.argv[2:])  # the look-up raises: `fatal` ends the run, and `shown` reaches the model
if FAULT:
    REPLIES = [[("get_order", {"order_id": "2"})], [_refund("2", 40)]]
SCRIPT = [
    [(f"call_{turn}{place}x7Kq9ZpLm2", *call) for place, call in enumerate(calls)] for turn, calls in enumerate(REPLIES)
]
ran, names, errors = [], {}, [LookupError]


def get_order(order_id: str) -> str:
    """Looks an order up."""
    ran.append("get_order")
    if FAULT:
        raise errors[-1]("no such order")
    return "delivered"


def issue_refund(order_id: str, amount: int) -> str:
    """Refunds an order."""
    ran.append(f"issue_refund {amount}")
    return "refunded"


def delete_order(order_id: str) -> str:
    """Deletes an order."""
    ran.append("delete_order")
    return "deleted"


TOOLS = [get_order, issue_refund, delete_order]


def execute(source, model, tools):
    names.update(guard=Guard("policy.yaml"), model=model, tools=tools, query="Refund order 1.")
    exec(source, names)


def pydantic_ai():
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    Agent.instrument_all()
    errors.extend([ModelRetry] * (FAULT == "shown"))
    replies = iter(
        [*([ToolCallPart(name, args, id) for id, name, args in calls] for calls in SCRIPT), [TextPart("Done.")]]
    )
    execute(snippet("Pydantic AI"), FunctionModel(lambda *_: ModelResponse(next(replies))), TOOLS)
    if FAULT:
        return []
    paused = names["result"]
    ran.append("paused")
    approved = paused.output.build_results(approve_all=True)
    result = names["agent"].run_sync(
        message_history=paused.all_messages(), deferred_tool_results=approved, deps=names["run"]
    )
    return [
        part.content for message in result.all_messages() for part in message.parts if part.part_kind == "tool-return"
    ]


def langchain(source=None):
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import ToolException, tool
    from openinference.instrumentation.langchain import LangChainInstrumentor

    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, *_, **__):
            return self

    LangChainInstrumentor().instrument()
    replies = [
        AIMessage("", tool_calls=[dict(zip(("id", "name", "args"), call, strict=True)) for call in calls])
        for calls in SCRIPT
    ]
    tools = [*map(tool, TOOLS)]
    if FAULT == "shown":
        errors.append(ToolException)
        tools[0].handle_tool_error = True
    execute(source or snippet("LangChain"), Scripted(responses=[*replies, AIMessage("Done.")]), tools)
    return [message.content for message in names["result"]["messages"] if message.type == "tool"]


def langchain_async():
    source = snippet("LangChain").replace("def guarded", "async def guarded").replace("= handler(", "= await handler(")
    source = source.replace("agent.invoke(", "asyncio.run(agent.ainvoke(").replace("context=run)", "context=run))")
    return langchain(f"import asyncio\n{source}")


def openai_agents():
    import agents
    from agents.testing import ScriptedModel, assistant_message, function_call
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents.set_trace_processors([])  # the default one sends traces to OpenAI
    OpenAIAgentsInstrumentor().instrument()
    replies = [[function_call(name, args, call_id=id) for id, name, args in calls] for calls in SCRIPT]
    model = ScriptedModel([*replies, [assistant_message("Done.")]], emit_traces=True)
    options = {"failure_error_function": None} if FAULT == "fatal" else {}
    execute(snippet("OpenAI Agents SDK"), model, [agents.function_tool(each, **options) for each in TOOLS])
    return [item.output for item in names["result"].new_items if item.type == "tool_call_output_item"]


if __name__ == "__main__":
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    try:
        shown = globals()[sys.argv[1]]()
    except Exception as error:
        if FAULT != "fatal":
            raise
        shown = [str(error)]
    run = names["run"]
    failed = [step.name for step in run.trajectory.steps if step.error]
    then = run.decide(*_refund("2", 40), agent="orders_agent").action
    Path("spans.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())
    print(json.dumps({"ran": ran, "shown": shown, "failed": failed, "then": then}))
