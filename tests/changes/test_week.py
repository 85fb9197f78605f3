"""A week of bank chats through two replicas and the real object store. TRAJEVAL_WEEK_CHATS=20000 plays a larger one."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from otel_trajeval.changes.timeline import DAY, HOUR
from otel_trajeval.otlp import otlp_json
from tests.changes.agents import drop, fail
from tests.changes.weeks import chats
from tests.deploy.image import DEPLOY
from tests.support import spans
from tests.support.cli import trajeval
from tests.support.service import Service

CHATS = int(os.environ.get("TRAJEVAL_WEEK_CHATS", 4000))
RELEASE, OUTAGE = 3.4, 6.4  # days
PATIENCE = 300


def the_week():
    def changes(day, version):
        return [drop("fraud_check")] * (version == "1.5") + [fail("get_balance", 0.8)] * (day > OUTAGE)

    return chats(CHATS, "week", version=lambda day, _: "1.5" if day > RELEASE else "1.4", changes=changes)


def resource_spans(start, run):
    def at(first, last):
        return start - spans.EPOCH / 1e9 + first, start - spans.EPOCH / 1e9 + last

    trace, end = int(run.trace_id, 16), len(run.steps) + 3
    about = {"gen_ai.conversation.id": run.conversation_id, "trajeval.tenant.id": run.tenant}
    found, parent = [spans.agent(1, 0, "desk", about, trace=trace, at=at(0, end))], 1
    for number, step in enumerate(run.steps, 2):
        if step.kind == "handoff":
            found.append(spans.agent(parent := number, 1, step.name, trace=trace, at=at(number, end - 0.1)))
        else:
            options = {"trace": trace, "at": at(number, number + 0.5), "error": step.error}
            found.append(spans.tool(number, parent, step.name, {"step": number}, **options))
    (resource,) = spans.document(*found, service="bank")["resourceSpans"]
    resource["resource"]["attributes"] += spans.key_values({"service.version": run.service_version})
    return resource


def wait_for(replica, condition, what):
    """It asks seldom, since each question takes CPU from the replicas."""
    return replica.wait_for(lambda: condition() or time.sleep(0.5), what, PATIENCE)


def standing(replica):
    families = (one for one in text_string_to_metric_families(replica.scrape()) if one.name == "trajectory_changes")
    return [sample.labels for family in families for sample in family.samples if sample.value == 1]


def failures(*replicas):
    return sum(one.total("trajectory_tool_results_total", tool="get_balance", result="error") for one in replicas)


def firing_under_promtool(promtool, folder, series, minute, expected):
    """`series` gives each one's value in each minute."""
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": " ".join(map(str, values))} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname, severity, tool) (ALERTS{alertstate="firing", tool!=""})',
                "eval_time": f"{minute}m",
                "exp_samples": [
                    {"labels": f'{{alertname="{name}", severity="ticket", tool="{tool}"}}', "value": 1}
                    for name, tool in expected
                ],
            }
        ],
    }
    (folder / "test.yaml").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "prometheus/rules.yaml")], "tests": [case]})
    )
    done = subprocess.run([promtool, "test", "rules", folder / "test.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.services
@pytest.mark.timeout(3600)
def test_a_week_with_no_policy(tmp_path, object_store, program):
    turns, began = the_week(), time.time() - 7 * DAY - HOUR
    options = {
        "policy": {},
        "history": object_store.history() | {"flush_interval": "3s"},
        "changes": {"interval": "2s"},
        "events": "findings",
    }

    def send(replicas, since, until):
        chosen = [resource_spans(began + at, run) for at, run in turns if since * DAY <= at < until * DAY]
        for number, first in enumerate(range(0, len(chosen), 200)):
            request = otlp_json.to_protobuf("traces", {"resourceSpans": chosen[first : first + 200]})
            replicas[number % len(replicas)].grpc(request, timeout=PATIENCE)

    def asked(*arguments):
        return trajeval(*arguments, "--config", tmp_path / "a/config.yaml", "--format", "json").objects

    def wait_for_rows(replica, until):
        count = sum(at < until * DAY for at, _ in turns)

        def has_all():
            time.sleep(1)
            return sum(group["runs"] for group in asked("runs", "--group-by", "service")) >= count

        wait_for(replica, has_all, f"{count} rows")

    def wait_for_looks(*replicas):
        def looks():
            return sum(one.total("trajeval_changes_looks_total", result="ok") for one in replicas)

        enough = looks() + 2
        wait_for(replicas[0], lambda: looks() >= enough, "two more looks")

    with ExitStack() as stack:

        def start(name):
            (tmp_path / name).mkdir(exist_ok=True)
            return stack.enter_context(Service(tmp_path / name, **options))

        both = [start("a"), start("b")]
        send(both, 0, 5)
        wait_for(both[0], lambda: all(map(standing, both)), "both to export the dropped step")
        (leader,) = wait_for(both[0], lambda: [one for one in both if one.events("trajectory.change")], "its event")
        (other,) = (one for one in both if one is not leader)

        # It dies with runs in its journal and rows in its outbox, and comes back only after the other has taken over.
        send([leader, other], 5, 6)
        leader.kill()
        wait_for_looks(other)
        restarted = start(leader.folder.name)
        wait_for_rows(other, 6)
        failed = failures(restarted, other)
        send([restarted, other], 6, 8)
        wait_for_rows(other, 8)

        def announced():
            events = (event for replica in (restarted, other) for event in replica.events("trajectory.change"))
            return sorted(events, key=lambda event: event["label"])

        wait_for(other, lambda: len(announced()) >= 2, "the failing tool")
        wait_for_looks(restarted, other)
        events = announced()
        assert [(event["label"], event["gen_ai.tool.name"], event["trajeval.change.basis"]) for event in events] == [
            ("order", "fraud_check", "version"),
            ("tool_failures", "get_balance", "period"),
        ]
        assert events[0]["explanation"].startswith("In 1.5, `issue_refund` follows `fraud_check` in 0% of runs")
        wait_for(other, lambda: standing(restarted) == standing(other), "both to export the changes")
        scraped = standing(other)
        last_day = (step for at, run in turns if at >= 6 * DAY for step in run.steps)
        assert failures(restarted, other) - failed == sum(one.name == "get_balance" for one in last_day if one.error)

    # The gauges are as scraped. The counters are as Prometheus would have seen them, to three hours into the outage.
    series = {
        "trajectory_changes{{{}}}".format(", ".join(f'{key}="{value}"' for key, value in labels.items())): ["1x600"]
        for labels in scraped
    }
    calls = [
        (at - (OUTAGE * DAY - 7 * HOUR), step) for at, run in turns for step in run.steps if step.kind == "tool_call"
    ]
    counts = Counter((step.name, "error" if step.error else "ok", at // 60) for at, step in calls)
    for tool, result in {key[:2] for key in counts}:
        name, total = f'trajectory_tool_results_total{{tool="{tool}", result="{result}"}}', 0
        series[name] = [total := total + counts[tool, result, minute] for minute in range(601)]
    expected = [("AgentChanged", "fraud_check"), ("AgentChanged", "get_balance"), ("ToolFailing", "get_balance")]
    firing_under_promtool(
        program("promtool"), tmp_path, series, 600, [(f"Trajeval{name}", tool) for name, tool in expected]
    )

    runs = [run for _, run in turns]
    groups = asked("runs", "--group-by", "tenant,service_version")
    assert {(one["tenant"], one["service_version"]): one["runs"] for one in groups} == Counter(
        (run.tenant, run.service_version) for run in runs
    )
    refunds = [
        run for run in runs if run.service_version == "1.5" and "issue_refund" in (step.name for step in run.steps)
    ]
    hit = asked("runs", "--version", "1.5", "--tool", "issue_refund", "--group-by", "tenant")
    assert {one["tenant"]: one["runs"] for one in hit} == Counter(run.tenant for run in refunds)

    # These spans show no earlier turns, so a rule that would accept a fraud check in one of them cannot decide.
    rules = [
        {"name": name, "deny": f'step.name == "issue_refund" && !{steps}.exists(s, s.name == "fraud_check")'}
        for name, steps in (("in_run", "run.steps"), ("in_chat", "before"))
    ]
    (tmp_path / "new.yaml").write_text(json.dumps({"rules": rules}))
    moved = asked("backtest", "--policy", tmp_path / "new.yaml")
    assert {one["check"]: (one["before"], one["after"], one["inconclusive"], one["exact"]) for one in moved} == {
        "in_run": (0, len(refunds), 0, True),
        "in_chat": (0, 0, len(refunds), True),
    }
