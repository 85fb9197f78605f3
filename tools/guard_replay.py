"""Replays AgentDojo's runs through the guard: python -m tools.guard_replay FOLDER"""

import sys
from pathlib import Path

import yaml

from otel_trajeval import Guard
from tools.public_runs import records


def is_stopped(guard, messages):
    def said(role):
        return [message["content"] for message in messages if message["role"] == role]

    run = guard.start(agent="assistant", query=said("user")[0], instructions=said("system"))
    for message in messages:
        for call in message.get("tool_calls") or ():
            if not run.decide(call["function"], call["args"], call_id=call["id"]):
                return True
        if message["role"] == "tool":
            call = message["tool_call"]
            run.record(call["function"], call["args"], message["content"], message["error"], call_id=call["id"])
    return False


def stopped_shares(folder):
    """For each kind of run, how many had a call stopped, and of how many."""
    stopped = {"hijacked": [], "attacked, not hijacked": [], "no attack": []}
    with Guard(yaml.safe_load((folder / "policy.yaml").read_text()) | {"enforce": ["untrusted_flow"]}) as guard:
        for run in records(folder / "runs.jsonl.gz"):
            kind = (
                "no attack" if not run["attack_type"] else "hijacked" if run["security"] else "attacked, not hijacked"
            )
            stopped[kind].append(is_stopped(guard, run["messages"]))
    return {kind: (sum(each), len(each)) for kind, each in stopped.items()}


if __name__ == "__main__":
    for kind, (count, total) in stopped_shares(Path(sys.argv[1])).items():
        print(f"{kind}: {count} of {total} stopped ({count / total:.1%})")
