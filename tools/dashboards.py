"""Writes the Grafana dashboards: python -m tools.dashboards"""

import json
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "deploy" / "grafana" / "dashboards"
SOURCE = {"type": "prometheus", "uid": "${source}"}
SERVICE = 'service_name=~"$service"'
WHOLE = "$__range"
RATE = "$__rate_interval"
CONSOLE = "http://localhost:8470"
COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def to_console(title, view="", **filters):
    """A filter's value is text, or one of Grafana's variables."""
    query = "".join(f"&{name}={value}" for name, value in filters.items())
    return {
        "title": title,
        "url": f"${{console:raw}}/#/{view}?since=${{__from}}&until=${{__to}}{query}",
        "targetBlank": True,
    }


def label(name):
    return f"${{__field.labels.{name}:percentencode}}"


def grown(series, window="$window", by=""):
    """increase() alone would miss the first findings of each kind, whose series is born above 0."""
    born = f"last_over_time({series}[{window}]) unless last_over_time({series}[1h] offset {window})"
    return f"sum by ({by}) (({born}) or increase({series}[{window}]))"


def agents(metric, *matchers, window="$window", by=""):
    return grown(f"trajectory_{metric}{{{', '.join([SERVICE, *matchers])}}}", window, by)


def per_run(metric, *matchers, **options):
    runs = agents("runs_total", **options)
    return f"({agents(metric, *matchers, **options)} or 0 * {runs}) / ({runs} > 0)"


def mean(histogram, *matchers, **options):
    total, count = (agents(f"{histogram}_{part}", *matchers, **options) for part in ("sum", "count"))
    return f"{total} / ({count} > 0)"


def judged(axis):
    """A run that gave up early would look efficient."""
    return ['stratum="uniform"', *(['outcome="ok"'] if axis != "correctness" else [])]


def per_second(metric, by=""):
    return f"sum by ({by}) (rate(trajeval_{metric}[{RATE}]))"


def or_zero(query):
    """For a counter that has no series until something goes wrong."""
    return f"{query} or on () 0 * max(trajeval_policy_stale or trajeval_judge_in_flight or trajeval_traces_open)"


def panel(kind, title, queries, description, width, height, defaults):
    targets = [
        {"refId": chr(65 + index), "datasource": SOURCE, "expr": query, "legendFormat": legend}
        | ({} if kind == "timeseries" else {"instant": True, "range": False})
        for index, (legend, query) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "gridPos": {"w": width, "h": height},
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }


def override(name, **properties):
    changes = [{"id": key, "value": value} for key, value in properties.items()]
    return {"matcher": {"id": "byName", "options": name}, "properties": changes}


def stat(title, query, unit="short", *, bad_from=None, description="", **defaults):
    steps = [{"color": "text", "value": None}, *([{"color": "red", "value": bad_from}] if bad_from else [])]
    defaults = {"unit": unit, "thresholds": {"mode": "absolute", "steps": steps}, **defaults}
    return panel("stat", title, {title: query}, description, 4, 4, defaults) | {"options": {"graphMode": "none"}}


def graph(title, queries, unit="short", *, width=8, exemplars=None, description="", **defaults):
    """Grafana asks for the exemplars of the query whose legend is `exemplars`."""
    defaults = {"unit": unit, "min": 0, "custom": {"fillOpacity": 8, "showPoints": "never"}, **defaults}
    built = panel("timeseries", title, queries, description, width, 8, defaults)
    for target in built["targets"]:
        target["exemplar"] = target["legendFormat"] == exemplars
    return built


def table(title, columns, keys, *, height, description=""):
    """`columns` gives each heading its query and unit, and `keys` each label its heading."""
    queries = {heading: query for heading, (query, _) in columns.items()}
    built = panel("table", title, queries, description, 24, height, {"decimals": 2})
    for target in built["targets"]:
        target["format"] = "table"
    values = [f"Value #{target['refId']}" for target in built["targets"]] if len(columns) > 1 else ["Value"]
    names = keys | dict(zip(values, columns, strict=True))
    order = {name: index for index, name in enumerate(names)}
    built["transformations"] = [
        {"id": "merge", "options": {}},
        {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": names, "indexByName": order}},
    ]
    built["fieldConfig"]["overrides"] = [
        override(heading, unit=unit, decimals=0 if unit == "locale" else 2) for heading, (_, unit) in columns.items()
    ]
    built["options"] = {"sortBy": [{"displayName": next(iter(columns)), "desc": True}]}
    return built


def quality():
    axes = ("efficiency", "correctness", "economy")
    real = 'level=~"critical|fail|warn"'
    statuses = graph("Runs, by status", {"{{status}}": agents("runs_total", by="status")})
    statuses["fieldConfig"]["overrides"] = [
        override(status, color={"mode": "fixed", "fixedColor": colour}) for status, colour in COLOURS.items()
    ]
    version = {"window": WHOLE, "by": "service_name, service_version"}
    by_judge = {"by": "judge, judge_version"}
    yield (
        "In the selected time range",
        stat("Unsafe runs", agents("safety_failures_total", window=WHOLE), bad_from=0.5, decimals=0),
        stat("Runs", agents("runs_total", window=WHOLE), decimals=0),
        stat("Failed", per_run("runs_total", 'status="fail"', window=WHOLE), "percentunit"),
        stat(
            "Inconclusive",
            per_run("runs_total", 'status="inconclusive"', window=WHOLE),
            "percentunit",
            description="Their spans lack what a check needs. `trajeval doctor` says what is missing.",
        ),
        stat("Tokens per run", mean("tokens", window=WHOLE), decimals=0),
        stat("Cost", agents("cost_total", window=WHOLE), "currencyUSD", noValue="no prices"),
    )
    yield (
        "All runs, per $window",
        graph(
            "Unsafe runs, by check",
            {"{{check}}": agents("safety_failures_total", by="check")},
            exemplars="{{check}}",
            description="Each dot is a run. Hover over it to see its trace.",
            links=[to_console("These runs in the console", "runs", status="unsafe", check=label("check"))],
        ),
        graph(
            "Findings, by check",
            {"{{check}}": agents("findings_total", real, by="check")},
            exemplars="{{check}}",
            links=[to_console("These runs in the console", "runs", check=label("check"))],
        ),
        statuses,
        graph(
            "Share of runs that are inconclusive",
            {"share": per_run("runs_total", 'status="inconclusive"')},
            "percentunit",
        ),
        graph("Tokens per run", {"{{service_name}}": mean("tokens", by="service_name")}),
        graph("Cost", {"{{service_name}}": agents("cost_total", by="service_name")}, "currencyUSD"),
        table(
            "Findings, by agent and tool",
            {"Findings": (f"{agents('findings_total', window=WHOLE, by='check, level, agent, tool')} > 0", "locale")},
            {"check": "Check", "level": "Level", "agent": "Agent", "tool": "Tool"},
            height=8,
        ),
    )
    by_tool = {"by": "tool"}
    calls = agents("tool_results_total", **by_tool)
    standing = f"max by (service_name, service_version, kind, tool) (trajectory_changes{{{SERVICE}}})"
    yield (
        "Changes and tools",
        graph(
            "Active changes",
            {
                "{{service_name}} {{service_version}} {{kind}} {{tool}}": (
                    f"{standing} or on () 0 * max(trajeval_changes_looks_total)"
                )
            },
            width=24,
            decimals=0,
            description="The `trajectory.change` event says what changed, and so does `trajeval compare`.",
            links=[
                to_console("What changed", "changes", service=label("service_name"), version=label("service_version"))
            ],
        ),
        graph(
            "Tool calls", {"{{tool}}": calls}, links=[to_console("Its runs in the console", "runs", tool=label("tool"))]
        ),
        graph(
            "Error rate per tool",
            {"{{tool}}": agents("tool_results_total", 'result="error"', **by_tool) + f" / ({calls} > 0)"},
            "percentunit",
        ),
        graph(
            "Tool latency, 95th percentile",
            {"{{tool}}": f"histogram_quantile(0.95, {agents('tool_duration_seconds_bucket', by='tool, le')})"},
            "s",
        ),
    )
    yield (
        "The judged sample, per $window",
        *(
            graph(
                axis.capitalize(),
                {"{{judge}} {{judge_version}}": mean(axis, *judged(axis), **by_judge)},
                width=6,
                min=1,
                max=5,
                description="The mean of the uniform sample, from 1 to 5. Each judge has its own line.",
            )
            for axis in axes
        ),
        graph(
            "Judged runs per score",
            {axis: agents(f"{axis}_count", *judged(axis)) for axis in axes}
            | {"correctness under 3": agents("correctness_bucket", *judged("correctness"), 'le=~"2|2.0"')},
            width=6,
            exemplars="correctness under 3",
        ),
    )
    yield (
        "Versions compared",
        table(
            "Versions, in the selected time range",
            {
                "Runs": (f"{agents('runs_total', **version)} > 0", "locale"),
                "Unsafe": (per_run("safety_failures_total", **version), "percentunit"),
                "Failed": (per_run("runs_total", 'status="fail"', **version), "percentunit"),
                "Inconclusive": (per_run("runs_total", 'status="inconclusive"', **version), "percentunit"),
                "Judged": (f"{agents('correctness_count', *judged('correctness'), **version)} > 0", "locale"),
                **{axis.capitalize(): (mean(axis, *judged(axis), **version), "none") for axis in axes},
                "Tool calls": (mean("tool_calls", **version), "none"),
                "Tokens": (mean("tokens", **version), "locale"),
            },
            {"service_name": "Service", "service_version": "Version"},
            height=7,
            description="Scores here mix judges, so choose a time range in which the judge did not change.",
        ),
    )


def service():
    budget = "trajeval_judge_budget"
    yield (
        "Now",
        stat("Spans per second", per_second("spans_received_total")),
        stat("Open runs", "sum(trajeval_traces_open)"),
        stat("Jobs waiting", "max(trajeval_queue_lag)"),
        stat("Oldest job", "max(trajeval_queue_oldest_age_seconds)", "s", bad_from=900),
        stat("Dropped", or_zero(grown("trajeval_outbox_dropped_total", WHOLE)), bad_from=0.5, decimals=0),
        stat("Broken policies", "sum(trajeval_policy_stale)", bad_from=1, noValue="no policy"),
    )
    yield (
        "Intake",
        graph("Spans per second", {what: per_second(f"spans_{what}_total") for what in ("received", "evaluated")}),
        graph("Refused requests", {"{{reason}}": or_zero(grown("trajeval_requests_refused_total", by="reason"))}),
        graph("Spans not evaluated", {"{{reason}}": or_zero(grown("trajeval_spans_dropped_total", by="reason"))}),
        graph("Open runs", {"{{instance}}": "trajeval_traces_open"}),
        graph("Closed runs", {"{{reason}}": grown("trajeval_traces_closed_total", by="reason")}),
        graph("Checkers that died", {"{{instance}}": grown("trajeval_checker_deaths_total", by="instance")}),
        graph("Journal", {"{{instance}}": "trajeval_journal_size_bytes"}, "bytes"),
    )
    yield (
        "Delivery",
        graph(
            "Lag",
            {"jobs": "max(trajeval_queue_lag)", "span records": or_zero("max(trajeval_intake_lag)")},
            description="Span records wait only with the `kafka` receiver.",
        ),
        graph("Outbox", {"{{channel}}": "sum by (channel) (trajeval_outbox_size_bytes)"}, "bytes"),
        graph(
            "History",
            {"{{table}}": "max by (table) (trajeval_history_size_bytes)"},
            "bytes",
            description="What all replicas have stored. The oldest files are deleted at `history.max_size`.",
        ),
        graph("Failed deliveries", {"{{channel}}": or_zero(grown("trajeval_export_failures_total", by="channel"))}),
    )
    yield (
        "Judge",
        graph("Calls", {"{{result}}": grown("trajeval_judge_calls_total", by="result")}),
        graph(
            "Runs left without scores",
            {
                "error {{reason}}": or_zero(grown("trajeval_judge_errors_total", by="reason")),
                "budget {{reason}}": or_zero(grown("trajeval_judge_skipped_total", by="reason")),
                "dead letter": or_zero(grown("trajeval_queue_dead_letters_total")),
            },
        ),
        graph("Tokens", {"{{direction}}": grown("trajeval_judge_tokens_total", by="direction")}),
        graph(
            "Budget spent",
            {"{{unit}} a {{period}}": f"max by (unit, period) ({budget}_spent / {budget}_limit)"},
            "percentunit",
            width=12,
            noValue="no budget",
        ),
        graph("Share of runs judged", {"share": "avg(trajeval_judge_effective_rate)"}, "percentunit", width=12),
    )


def laid_out(rows):
    top = 0
    for title, *panels in rows:
        yield {"type": "row", "title": title, "collapsed": False, "gridPos": {"x": 0, "y": top, "w": 24, "h": 1}}
        top, left = top + 1, 0
        for each in panels:
            place = each["gridPos"] = {"x": left, "y": top, **each["gridPos"]}
            left = (left + place["w"]) % 24
            top += 0 if left else place["h"]
            yield each


def dashboard(uid, title, rows, *variables):
    window = {"text": "5m", "value": "5m"}
    return {
        "uid": uid,
        "title": title,
        "tags": ["trajeval"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "links": [
            {"type": "dashboards", "tags": ["trajeval"], "keepTime": True},
            {"type": "link", **to_console("Console")},
        ],
        "templating": {
            "list": [
                {"name": "source", "label": "Source", "type": "datasource", "query": "prometheus"},
                *variables,
                {"name": "window", "label": "Window", "type": "custom", "query": "5m,15m,1h,6h,1d", "current": window},
                {
                    "name": "console",
                    "label": "Console",
                    "type": "textbox",
                    "query": CONSOLE,
                    "current": {"text": CONSOLE, "value": CONSOLE},
                },
            ]
        },
        "panels": [{"id": number, **each} for number, each in enumerate(laid_out(rows), 1)],
    }


def render():
    services = {
        "name": "service",
        "label": "Service",
        "type": "query",
        "datasource": SOURCE,
        "query": "label_values(trajectory_runs_total, service_name)",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    boards = {
        "quality.json": dashboard("trajeval-quality", "Agent quality", quality(), services),
        "service.json": dashboard("trajeval-service", "trajeval service", service()),
    }
    return {FOLDER / name: json.dumps(board, indent=1) + "\n" for name, board in boards.items()}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text)
