"""Typed runs, and what a policy finds in them."""

import copy

from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Document
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import Library
from otel_trajeval.model import Trajectory


def evaluator_for(policy=None):
    return Evaluator(CheckSet(Document("policy", copy.deepcopy(policy or {}))), Library([]))


def call(name, args=None, output="ok", *, actor="desk", **fields):
    output = None if fields.get("error") else output
    return {"kind": "tool_call", "actor": actor, "name": name, "args": args or {}, "output": output, **fields}


def hidden(name, **fields):
    return {**call(name, **fields), "args": None}


def handoff(actor, target):
    return {"kind": "handoff", "actor": actor, "name": target, "via": "transfer"}


def approval(tool, args=None, decision="granted", **fields):
    return {"kind": "approval", "actor": "reviewer", "name": tool, "args": args, "decision": decision, **fields}


def retrieval(text, args=None, *, name="handbook", **fields):
    return {"kind": "retrieval", "actor": "desk", "name": name, "args": args, "output": text, **fields}


def thought(tokens=10, *, actor="desk", **fields):
    return {"kind": "llm_call", "actor": actor, "name": "small", "input_tokens": tokens, **fields}


def user(text):
    return {"kind": "user_message", "actor": "user", "name": "user", "output": text}


def typed(*steps, **fields):
    data = copy.deepcopy({"trace_id": "1" * 32, **fields, "steps": list(steps)})
    return read_trajectory(Document("run", data), Trajectory, omitted_args={})


def verdict_of(policy, run, **options):
    return evaluator_for(policy).evaluate(run, **options)


def levels(verdict):
    return {finding.check: finding.level for finding in verdict.findings}


def failures(verdict):
    return {finding.check for finding in verdict.findings if finding.fails}
