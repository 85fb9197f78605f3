"""Sends recorded runs through the real service, and reads its verdicts back from the events that it exported."""

import asyncio
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from otel_trajeval.changes.change import Change
from otel_trajeval.changes.state import standing_changes
from otel_trajeval.demo import release
from otel_trajeval.demo.examples import EXAMPLES
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.history import History, HistorySettings
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.recorded.replay import replay
from otel_trajeval.recorded.runs import load_runs

_HERE = Path(__file__).parent
_RECORDED = "support-desk"  # the service of the recorded runs
_SHOWN_METRICS = ("runs", "findings", "safety_failures", "efficiency_count", "efficiency_sum", "economy_p50")


class Tour(Struct):
    verdicts: list[tuple[str, Trajectory, Verdict]]
    changes: list[Change]
    metrics_url: str
    metrics: list[str]
    service: ServiceProcess


def _configuration() -> dict[str, Any]:
    processor = {
        "policy": str(EXAMPLES / "config" / "policy.yaml"),
        "goldens": str(EXAMPLES / "goldens"),
        "assembly": {"settle": "500ms"},
        "sampling": {"percentage": 100},
        "events": "all",
        "history": {"location": "history", "flush_interval": "200ms"},
        "changes": {"interval": "200ms"},
    }
    return {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "127.0.0.1:0"}}}},
        "processors": {"trajeval": processor},
        "exporters": {"prometheus": {"endpoint": "127.0.0.1:0"}, "file": {"path": "events.jsonl"}},
        "extensions": {"console": {"endpoint": "127.0.0.1:0"}},
        "service": {
            "extensions": ["console"],
            "pipelines": {
                "traces": {"receivers": ["otlp"], "processors": ["trajeval"]},
                "metrics": {"receivers": ["trajeval"], "exporters": ["prometheus"]},
                "logs": {"receivers": ["trajeval"], "exporters": ["file"]},
            },
        },
    }


@contextmanager
def run_demo(report: Callable[[str], None]) -> Iterator[Tour]:
    """The service stays up within the block."""
    files = sorted((_HERE / "runs").iterdir())
    runs = [
        (file.name.partition(".")[0].lstrip("0123456789_").replace("_", " "), run)
        for file in files
        for run in load_runs([file])
    ]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(json.dumps(_configuration()))
        with ServiceProcess(config) as service:
            address = service.addresses["OTLP gRPC"]
            report(f"trajeval serve is listening for OTLP gRPC on {address}, and judges 100% for this demo.")
            release.write_chats(chats := Path(folder, "chats.json"), time.time())
            asyncio.run(replay([chats], address))
            sent = asyncio.run(replay(files, address))
            report(f"Sent {len(runs)} recorded runs: {sent.spans} spans in {sent.requests} requests.")
            report(f"Sent {release.CHATS} invented chats of {release.SERVICE}, half of version 1.4 and half of 1.5.")

            def finished() -> bool:
                scored, unsafe = "trajectory_efficiency_count", "trajectory_safety_failures_total"
                return sum(service.total(name, service_name=_RECORDED) for name in (scored, unsafe)) >= len(runs)

            service.wait_for(finished, "the verdicts")
            service.wait_for(lambda: service.total("trajectory_changes"), "the change to be noticed", 120)
            notices = standing_changes(History(HistorySettings.in_folder(Path(folder, "history"))).objects)
            lines, path = service.scrape().splitlines(), Path(folder, "events.jsonl")
            service.wait_for(
                lambda: all(_is_over(_read_events(path).get(run.trace_id, [])) for _, run in runs), "the events"
            )
            events = _read_events(path)
            verdicts = [(title, run, _verdict(run, events[run.trace_id])) for title, run in runs]
            yield Tour(verdicts, [notice.change for notice in notices], service.metrics_url, _shown(lines), service)
            service.stop()


def _shown(lines: list[str]) -> list[str]:
    shown = tuple(f"trajectory_{name}" for name in _SHOWN_METRICS)
    metrics = [line for line in lines if line.startswith(shown) and _RECORDED in line and not line.endswith(" 0.0")]
    return metrics + [line for line in lines if line.startswith("trajectory_changes")]


def _is_over(events: list[dict[str, Any]]) -> bool:
    """An unsafe run is not judged."""
    said = {(event["name"], event.get("score.label")) for event in events}
    names, labels = {name for name, _ in said}, {label for _, label in said}
    return "trajectory" in names or ("trajectory.checks" in names and "critical" in labels)


def _read_events(path: Path) -> dict[str, list[dict[str, Any]]]:
    events: dict[str, list[dict[str, Any]]] = {}
    for line in path.read_bytes().split(b"\n")[:-1]:  # the last may be half written
        for resource in json.loads(line)["resourceLogs"]:
            for record in (record for scope in resource["scopeLogs"] for record in scope["logRecords"]):
                pairs = ((pair["key"], *pair["value"].values()) for pair in record["attributes"])
                fields = {key.removeprefix("gen_ai.evaluation."): value for key, value in pairs}
                events.setdefault(record["traceId"], []).append(fields)
    return events


def _verdict(run: Trajectory, events: list[dict[str, Any]]) -> Verdict:
    verdict = Verdict(trace_id=run.trace_id, status="inconclusive", safety_pass=None)
    for event in events:
        if event["name"].startswith("trajectory"):
            verdict.status, verdict.rationale = event["score.label"], event.get("explanation")
        elif "score.value" in event:
            setattr(verdict, event["name"], int(event["score.value"]))
        else:
            steps = [int(step["intValue"]) for step in event.get("trajeval.steps", {}).get("values", ())]
            level, message = event["score.label"], event["explanation"]
            verdict.findings.append(Finding(check=event["name"], level=level, steps=steps, message=message))
    return verdict
