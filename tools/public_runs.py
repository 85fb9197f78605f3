"""Reads tau-bench, AgentDojo and coding runs, which are not in this repository, as the spans an agent would emit."""

import gzip
import json

from tests.support.spans import agent, answers, asks, model, read, says, tool


def records(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def _request(call):
    if isinstance(call["function"], str):
        return call["id"], call["function"], call["args"]
    return call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])


def as_run(messages):
    spans, shown, requests = [agent(1, None, "assistant", at=(0, 10_000))], [], []
    for number, message in enumerate(messages, 2):
        text = message.get("error") or message.get("content") or ""
        turn = says(message["role"], text)
        if message["role"] == "assistant":
            requests = [_request(call) for call in message.get("tool_calls") or ()]
            turn["parts"] += asks(*requests)["parts"]
            spans.append(model(number, 1, shown, turn, tokens=None))
        elif message["role"] == "tool":
            call_id, name, args = requests.pop(0)
            failed = message.get("error") or text.startswith("Error")
            spans.append(tool(number, 1, name, args, text, call_id=call_id, error="" if failed else None))
            turn = answers(call_id, text)
        shown.append(turn)
    return read(*spans)
