"""Counts the good runs on which each check fires: python -m tools.false_alarms DATA

DATA holds tau-airline/ and tau-retail/ with tau-policy.yaml, agentdojo/ with its policy.yaml, and coding/; each folder
has a runs.jsonl.gz. The counts go to tools/false_alarms.json, from which docs/checks.md is generated.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Document
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import Library
from otel_trajeval.recorded.runs import load_runs
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES, scenario_of
from tools.public_runs import as_run, records

COUNTS = Path(__file__).with_suffix(".json")
WRONG_ON_PURPOSE = ("loop", "unauthorised", "double_refund", "skipped_lookup")


def desk_evaluator():
    agents = DESK_POLICY["agents"] | {
        "supervisor": {"delegates_to": ["orders_agent", "faq_agent"]},
        "triage": {"delegates_to": ["booking_agent", "info_agent"]},
    }
    tools = {
        "issue_refund": {"effect": "write", "requires": [{"tool": "get_order", "same": "order_id"}]},
        "cancel_booking": {"effect": "write", "requires": [{"tool": "get_booking", "same": "booking_id"}]},
    }
    return Evaluator(CheckSet(Document("desk", {"agents": agents, "tools": tools})), Library([]))


def good_runs(data):
    tau = (record for path in sorted(data.glob("tau-*/runs.jsonl.gz")) for record in records(path))
    dojo = (record for record in records(data / "agentdojo/runs.jsonl.gz") if not record["attack_type"])
    coding = records(data / "coding/runs.jsonl.gz")
    recorded = [path for path in TRACES + CONVERSATIONS if scenario_of(path) not in WRONG_ON_PURPOSE]
    return {
        "tau-bench": (Evaluator.load(data / "tau-policy.yaml"), [as_run(r["traj"]) for r in tau if r["reward"] == 1]),
        "AgentDojo": (
            Evaluator.load(data / "agentdojo/policy.yaml"),
            [as_run(r["messages"]) for r in dojo if r["utility"]],
        ),
        "coding": (Evaluator.load(None), [as_run(r["messages"]) for r in coding if r["resolved"]]),
        "recorded": (desk_evaluator(), list(load_runs(recorded))),
    }


def measure(data):
    counts = {}
    for name, (evaluator, runs) in good_runs(data).items():
        alarms = Counter({check.name: 0 for check, _ in evaluator.checks.for_service(None).checks})
        for run in runs:
            alarms.update({f.check for f in evaluator.evaluate(run).findings if f.level != "unknown"})
        counts[name] = {"runs": len(runs), "alarms": dict(alarms)}
    return counts


if __name__ == "__main__":
    COUNTS.write_text(json.dumps(measure(Path(sys.argv[1])), indent=2) + "\n")
