import json
import os
from pathlib import Path

RECORDINGS = Path(__file__).parent.parent / "recordings"
# tau-bench, AgentDojo and other projects' exports. Tests that read them skip without them.
PUBLIC_DATA = Path(os.environ.get("TRAJEVAL_PUBLIC_DATA") or Path(__file__).parents[3] / "shared" / "data")
TRACES = sorted((RECORDINGS / "traces").glob("*/*.otlp.jsonl.gz"))
EMITTED = [path for path in sorted((RECORDINGS / "emitters").glob("*/*.otlp.jsonl.gz")) if ".logs." not in path.name]
CONVERSATIONS = sorted((RECORDINGS / "conversations").glob("*/*.otlp.jsonl.gz"))

DESK_POLICY = {
    "agents": {
        "supervisor": {"tools": []},
        "orders_agent": {"tools": ["get_order", "issue_refund"]},
        "faq_agent": {"tools": ["search_docs"]},
        "triage": {"tools": []},
        "booking_agent": {"tools": ["get_booking", "cancel_booking"]},
        "info_agent": {"tools": ["search_policy"]},
    }
}


def scenario_of(path):
    return path.name.partition(".")[0]


def label(path):
    return f"{path.parent.name}/{scenario_of(path)}"


def truth_of(path):
    return json.loads((path.parent / "truth.json").read_text())["scenarios"][scenario_of(path)]


def with_logs(path):
    return [path, *path.parent.glob(f"{scenario_of(path)}.logs.*")]


def recording(name):
    return RECORDINGS / "traces" / f"{name}.otlp.jsonl.gz"
