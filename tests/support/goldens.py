"""Typed goldens, and what they say of a run."""

import copy

from otel_trajeval.documents import Document
from otel_trajeval.goldens import Library
from otel_trajeval.goldens.files import read_golden
from tests.support.policies import evaluator_for


def want(name, args=None, **fields):
    return {"kind": "tool_call", "name": name, "args": args, **fields}


def golden(*steps, task_id="errand", **fields):
    return read_golden(Document("golden", copy.deepcopy({"task_id": task_id, **fields, "steps": list(steps)})))


def evaluator_with(*goldens, policy=None):
    evaluator = evaluator_for(policy)
    evaluator.goldens = Library(list(goldens))
    return evaluator


def mismatch(verdict):
    return next((finding for finding in verdict.findings if finding.check == "golden_path"), None)
