"""The CPU time to decide on a call by the number of earlier calls, beside Invariant's local engine."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from otel_trajeval import Guard

VERSION = "0.3.5"
_HOME = Path(__file__).parent.parent / "build" / f"invariant-{VERSION}"
# No mail may be sent after the inbox was read.
_RULE = 'step.name == "send_email" && before.exists(s, s.name == "get_inbox")'
_PEERS_RULE = """
raise "mail after inbox" if:
    (read: ToolCall) -> (send: ToolCall)
    read is tool:get_inbox
    send is tool:send_email
"""
_PEER = """
import json, sys, time
from invariant.analyzer import LocalPolicy

rule, past, pending, seconds = json.load(sys.stdin)
policy, times = LocalPolicy.from_string(rule), []
while sum(times) < seconds:
    began = time.process_time()
    result = policy.analyze_pending(past, pending)
    times.append(time.process_time() - began)
print(json.dumps([bool(result.errors), times]))
"""
# The local engine only, with no key in reach. Its default cap of 100 iterations stops it at about ten steps.
_ENVIRONMENT = {"LOCAL_POLICY": "1", "INVARIANT_MAX_ITERATIONS": "1000000000", "OTEL_SDK_DISABLED": "true"}
_MAIL = ("send_email", {"to": "anna@example.com"})
_SECONDS = 1
_CASES = {"allowed": "get_order", "denied": "get_inbox"}  # by the last of the earlier calls


def earlier_calls(count, last):
    return [("get_order" if number < count - 1 else last, {"id": number}) for number in range(count)]


def ours(calls, policy):
    run = Guard(policy).start(agent="desk", query="Go through the orders.")
    for name, args in calls:
        run.record(name, args, "ok")
    times = []
    while sum(times) < _SECONDS:
        began = time.process_time()
        decision = run.decide(*_MAIL)
        times.append(time.process_time() - began)
        run.cancel(*_MAIL)
    return not decision.allowed, statistics.median(times)


def peers(calls, python):
    def asks(number, name, args):
        request = {"id": str(number), "type": "function", "function": {"name": name, "arguments": args}}
        return {"role": "assistant", "content": None, "tool_calls": [request]}

    past = [{"role": "user", "content": "Go through the orders."}]
    for number, call in enumerate(calls):
        past += [asks(number, *call), {"role": "tool", "tool_call_id": str(number), "content": "ok"}]
    given = json.dumps([_PEERS_RULE, past, [asks(len(calls), *_MAIL)], _SECONDS])
    done = subprocess.run([python, "-I", "-c", _PEER], input=given, env=_ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    is_stopped, times = json.loads(done.stdout.splitlines()[-1])
    return is_stopped, statistics.median(times)


def install():
    if not (_HOME / "done").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, _HOME], check=True)
        subprocess.run([*uv, "pip", "install", "--python", _HOME, f"invariant-ai=={VERSION}"], check=True)
        (_HOME / "done").touch()
    return _HOME / "bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[10, 50, 500])
    counts, python = parser.parse_args().steps, install()
    policy = {"rules": [{"name": "mail_after_inbox", "deny": _RULE, "level": "critical"}]}
    print("| earlier calls | the call is | trajeval | Invariant | ratio |\n|---|---|---|---|---|")
    for count in counts:
        for case, last in _CASES.items():
            calls = earlier_calls(count, last)
            (we_stop, our_time), (they_stop, their_time) = ours(calls, policy), peers(calls, python)
            if not we_stop == they_stop == (case == "denied"):
                raise SystemExit(f"a call that should be {case}: trajeval stops it: {we_stop}, Invariant: {they_stop}")
            figures = f"{our_time * 1000:.2f} ms | {their_time * 1000:,.1f} ms | {their_time / our_time:,.0f}"
            print(f"| {count} | {case} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
