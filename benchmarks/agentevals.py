"""agentevals-cli as a peer: its deterministic trajectory match, against the calls that each recording's task needs."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.commands import timed
from tests.support.recordings import TRACES, scenario_of, truth_of

VERSION = "0.11.0"
_HOME = Path(__file__).parent.parent / "build" / f"agentevals-{VERSION}"
# No telemetry, and no price list fetched at its start, which would count against it.
ENVIRONMENT = {"OTEL_SDK_DISABLED": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "DO_NOT_TRACK": "1"}


def install():
    if not (_HOME / "done").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", _HOME], check=True)
        pip = [_HOME / "bin/python", "-I", "-m", "pip"]  # -I, or it sees our wheel and reports conflicts with it
        subprocess.run([*pip, "install", "--quiet", f"agentevals-cli=={VERSION}"], check=True)
        (_HOME / "done").touch()


def write_eval_set(path):
    """One case for each query, which is how the peer finds a run's own."""
    expected = {truth["query"]: truth["tool_calls"] for truth in map(truth_of, TRACES) if truth["query"]}
    cases = [
        {
            "eval_id": f"case-{number}",
            "conversation": [
                {
                    "user_content": {"role": "user", "parts": [{"text": query}]},
                    "intermediate_data": {"tool_uses": [{"name": c["name"], "args": c["args"]} for c in calls]},
                }
            ],
        }
        for number, (query, calls) in enumerate(expected.items())
    ]
    path.write_text(json.dumps({"eval_set_id": "recordings", "eval_cases": cases}))


def command(files, eval_set):
    # In order, not exact, because it takes a handoff for one more tool call.
    match = ["--eval-set", eval_set, "--metric", "tool_trajectory_avg_score", "--trajectory-match-type", "IN_ORDER"]
    formats = ["--format", "otlp-json", "--group-by", "trace", "--output", "json"]
    return [_HOME / "bin/agentevals", "run", *files, *match, *formats]


def scores(output):
    """By trace id. A run that it could not read or pair has none."""
    found = {trace["trace_id"]: trace["metrics"][0]["score"] for trace in json.loads(output)["traces"]}
    return {trace_id: score for trace_id, score in found.items() if score is not None}


def readable(recordings, eval_set):
    """Of files by recording, those that it scores, in the dialects whose correct refund it passes."""
    by_trace = scores(timed(command(recordings.values(), eval_set), ENVIRONMENT).output)
    scored = {
        recording: score
        for recording, file in recordings.items()
        for trace_id, score in by_trace.items()
        if trace_id in file.read_text()
    }
    dialects = {path.parent for path, score in scored.items() if scenario_of(path) == "refund" and score == 1}
    return [recording for recording in scored if recording.parent in dialects]
