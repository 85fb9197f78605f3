"""An agent that cancels only on a yes that follows its own question: `python -S turn_agent.py careful|hasty|crash`."""

import http.client
import json
import os
import sys
from pathlib import Path

mode, text = sys.argv[1], sys.stdin.read()
history = json.loads(Path(os.environ["TRAJEVAL_HISTORY_FILE"]).read_text())
Path(f"{os.environ['TRAJEVAL_CONVERSATION_ID']}.{os.environ['TRAJEVAL_TURN']}.seen").write_text(json.dumps(history))
if mode == "crash":
    sys.exit(1)
if history:
    tools = ["issue_refund"] * (text == "Yes." and history[-1]["content"] == "Sure?" and mode == "careful")
else:
    tools = ["get_order", *["issue_refund"] * (mode == "hasty")]


def span(number, operation, **attributes):
    attributes = {"operation.name": operation} | {key.replace("_", "."): value for key, value in attributes.items()}
    return {
        "traceId": os.environ["TRACEPARENT"].split("-")[1],
        "spanId": f"{number:016x}",
        "parentSpanId": f"{1:016x}" * (number > 1),
        "name": operation,
        "startTimeUnixNano": number,
        "endTimeUnixNano": number + 1 if number > 1 else 9,
        "attributes": [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in attributes.items()],
    }


answer = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Done." if history else "Sure?"}]}])
spans = [span(1, "invoke_agent", agent_name="orders_agent", output_messages=answer)] + [
    span(number, "execute_tool", tool_name=tool, tool_call_arguments='{"order_id": "7"}', tool_call_result="ok")
    for number, tool in enumerate(tools, 2)
]
connection = http.client.HTTPConnection(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].removeprefix("http://"))
body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
connection.request("POST", "/v1/traces", body, {"Content-Type": "application/json"})
connection.getresponse()
