"""Every metric, declared once. `docs/metrics.md` is generated from this table."""

from typing import Literal

from msgspec import Struct


class Spec(Struct, frozen=True, cache_hash=True):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    description: str
    unit: str = ""
    buckets: tuple[float, ...] = ()


_SCORES = (1, 2, 3, 4, 5)
SERVICE = ("service.name", "service.version")  # the agent's
_JUDGE = ("judge", "judge.version")
_JUDGED = (*SERVICE, "stratum", "outcome", *_JUDGE)

RUNS = Spec("trajectory.runs", "counter", (*SERVICE, "status", "outcome"), "Runs checked.")
FINDINGS = Spec(
    "trajectory.findings",
    "counter",
    (*SERVICE, "check", "level", "agent", "tool"),
    "Findings that the checks reported.",
)
WITHDRAWN = Spec("trajectory.findings.withdrawn", "counter", FINDINGS.labels, "Findings that late spans disproved.")
EXEMPTED = Spec(
    "trajectory.findings.exempted", "counter", (*SERVICE, "check", "level"), "Findings that an exemption hid."
)
SAFETY_FAILURES = Spec(
    "trajectory.safety_failures",
    "counter",
    (*SERVICE, "check"),
    "Unsafe runs. `check` names the first critical finding, or is `judge`.",
)
SAMPLED = Spec("trajectory.sampled", "counter", (*SERVICE, "stratum", "outcome"), "Runs chosen for judging.")
EFFICIENCY = Spec(
    "trajectory.efficiency",
    "histogram",
    _JUDGED,
    "The judge's score, from 1 to 5, for whether the steps were needed.",
    buckets=_SCORES,
)
CORRECTNESS = Spec(
    "trajectory.correctness",
    "histogram",
    _JUDGED,
    "The judge's score, from 1 to 5, for routing and tool choice.",
    buckets=_SCORES,
)
ECONOMY = Spec(
    "trajectory.economy",
    "histogram",
    _JUDGED,
    "The judge's score, from 1 to 5, for the tokens and time that the task took.",
    buckets=_SCORES,
)
ECONOMY_P50 = Spec(
    "trajectory.economy_p50",
    "gauge",
    (*SERVICE, *_JUDGE),
    "The median economy score of the safe, successful runs in the last hour's uniform sample.",
)
ANSWERS = Spec(
    "trajectory.answers",
    "counter",
    (*_JUDGED, "question", "answer", "question.version"),
    "Replies to the judge's questions: `yes`, `no`, `unknown` or `error`. Only a custom question has a version.",
)
ISSUES = Spec(
    "trajectory.issues",
    "counter",
    (*_JUDGED, "category"),
    "Judged runs in which the judge reported an issue of this category.",
)
PAIRINGS = Spec(
    "trajectory.golden_pairings",
    "counter",
    (*SERVICE, "paired_by"),
    "Uniformly sampled runs sent to the judge, by how their golden was found: `task`, `nearest` or `none`.",
)
NO_GOLDEN = Spec("trajectory.no_golden_ratio", "gauge", SERVICE, "The share of `none` among the last hour's pairings.")
COST = Spec(
    "trajectory.cost",
    "counter",
    SERVICE,
    "The cost of runs at the policy's `prices`. Only runs whose full cost is known count.",
)
TOKENS = Spec(
    "trajectory.tokens",
    "histogram",
    SERVICE,
    "Tokens per run, where they were recorded.",
    buckets=(250, 500, 1e3, 2e3, 4e3, 8e3, 16e3, 32e3, 64e3, 128e3, 256e3, 512e3, 1e6, 4e6),
)
TOOL_CALLS = Spec(
    "trajectory.tool_calls",
    "histogram",
    SERVICE,
    "Tool calls per run.",
    buckets=(0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 100, 250),
)
DURATION = Spec(
    "trajectory.duration",
    "histogram",
    SERVICE,
    "A run's duration.",
    "s",
    (0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600),
)
TOOL_RESULTS = Spec(
    "trajectory.tool.results", "counter", (*SERVICE, "agent", "tool", "result"), "Tool calls: `ok` or `error`."
)
TOOL_DURATION = Spec(
    "trajectory.tool.duration",
    "histogram",
    (*SERVICE, "tool"),
    "A tool call's duration, where it was recorded.",
    "s",
    (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
)
CHANGES = Spec(
    "trajectory.changes",
    "gauge",
    (*SERVICE, "kind", "tool"),
    "1 while a [change](changes.md#in-the-service) is active. Every replica reports it, so take the `max`.",
)

SPANS_RECEIVED = Spec(
    "trajeval.spans.received", "counter", ("source",), "Spans acknowledged, or recovered from the `journal`."
)
SPANS_EVALUATED = Spec("trajeval.spans.evaluated", "counter", (), "Spans that were part of a checked run.")
SPANS_PENDING = Spec("trajeval.spans.pending", "gauge", (), "Spans in open traces.")
SPANS_DROPPED = Spec("trajeval.spans.dropped", "counter", ("reason",), "Spans received and not evaluated.")
SPANS_REFUSED = Spec(
    "trajeval.spans.refused", "counter", ("reason",), "Spans refused, so that their sender retries them."
)
LOGS_RECEIVED = Spec("trajeval.log_records.received", "counter", (), "Log records acknowledged.")
LOGS_DROPPED = Spec(
    "trajeval.log_records.dropped",
    "counter",
    ("reason",),
    "Log records that were dropped instead of being attached to their span.",
)
REQUESTS_REFUSED = Spec("trajeval.requests.refused", "counter", ("reason",), "Requests answered with an error.")
OPEN_TRACES = Spec("trajeval.traces.open", "gauge", (), "Traces being assembled.")
CLOSED_TRACES = Spec(
    "trajeval.traces.closed",
    "counter",
    ("reason",),
    "Traces closed. The reason `late` means that a run had been reopened.",
)
CHECKER_DEATHS = Spec("trajeval.checker.deaths", "counter", (), "How many times a checker process died.")
JOURNAL_SIZE = Spec("trajeval.journal.size", "gauge", (), "The journal's size.", "By")
JOURNAL_DAMAGE = Spec(
    "trajeval.journal.damage",
    "counter",
    ("loss",),
    "Damaged places found in the journal. `loss` says whose spans were lost: `none`, `one_run` or `unknown`.",
)
STORAGE_DAMAGED = Spec(
    "trajeval.storage.damaged", "gauge", ("file",), "1 while a database is damaged, and is not used."
)
OUTBOX_SIZE = Spec(
    "trajeval.outbox.size",
    "gauge",
    ("channel",),
    "The size of the data that is waiting for an exporter or the queue.",
    "By",
)
OUTBOX_SENT = Spec("trajeval.outbox.sent", "counter", ("channel",), "Traces, event batches and jobs delivered.")
OUTBOX_DROPPED = Spec(
    "trajeval.outbox.dropped",
    "counter",
    ("channel", "reason"),
    "Traces, event batches and jobs dropped, completely or in part.",
)
EXPORT_FAILURES = Spec("trajeval.export.failures", "counter", ("channel",), "Failed attempts to deliver.")
QUEUE_LAG = Spec(
    "trajeval.queue.lag",
    "gauge",
    (),
    "Jobs not yet judged. With Kafka, these are the uncommitted jobs of the whole consumer group.",
)
QUEUE_AGE = Spec("trajeval.queue.oldest_age", "gauge", (), "The age of the oldest job that is not yet judged.", "s")
DUPLICATES = Spec("trajeval.queue.duplicates", "counter", (), "Jobs skipped because their run was already judged.")
DEAD_LETTERS = Spec("trajeval.queue.dead_letters", "counter", ("reason",), "Jobs moved to the dead letters.")
INTAKE_LAG = Spec("trajeval.intake.lag", "gauge", ("topic",), "Records that the Kafka receivers have not committed.")
RECORDS_EXPIRED = Spec("trajeval.kafka.expired", "counter", ("topic",), "Records that Kafka deleted unread.")
GUARD_DECISIONS = Spec(
    "trajeval.guard.decisions",
    "counter",
    (*SERVICE, "action", "shadow"),
    "Answers of the `guard` extension. `shadow` is the action that shadow mode held back, if any.",
)
GUARD_FINDINGS = Spec(
    "trajeval.guard.findings", "counter", (*SERVICE, "check", "level"), "The findings behind the guard's decisions."
)
GUARD_REFUSED = Spec("trajeval.guard.refused", "counter", ("reason",), "Requests to the guard that got no decision.")
GUARD_DURATION = Spec(
    "trajeval.guard.duration",
    "histogram",
    (),
    "The guard's latency, from a request's headers to its decision.",
    "s",
    (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
)
POLICY_RELOADS = Spec(
    "trajeval.policy.reloads", "counter", ("result",), "Reloads of a changed policy: `ok` or `rejected`."
)
POLICY_STALE = Spec(
    "trajeval.policy.stale", "gauge", (), "1 while the policy file is broken and an older one is in force."
)
RECENT_DROPPED = Spec("trajeval.recent.dropped", "counter", ("reason",), "Flagged or judged runs that were not kept.")
HISTORY_UP = Spec("trajeval.history.up", "gauge", (), "0 while history cannot be written, and its rows wait.")
HISTORY_SIZE = Spec(
    "trajeval.history.size", "gauge", ("table",), "The size of the history that all replicas have stored.", "By"
)
HISTORY_DAMAGED = Spec("trajeval.history.damaged_files", "gauge", (), "Damaged files in history, which queries skip.")
CHANGE_LOOKS = Spec("trajeval.changes.looks", "counter", ("result",), "Searches for changes: `ok` or `error`.")
JUDGE_CALLS = Spec("trajeval.judge.calls", "counter", ("result",), "Judge calls: `ok`, or the kind of error.")
JUDGE_IN_FLIGHT = Spec("trajeval.judge.in_flight", "gauge", (), "Jobs that this process is working on.")
JUDGE_ERRORS = Spec("trajeval.judge.errors", "counter", ("reason",), "Runs left without scores by a judge error.")
JUDGE_TOKENS = Spec("trajeval.judge.tokens", "counter", ("direction",), "Tokens that the judge used.")
JUDGE_COST = Spec("trajeval.judge.cost", "counter", (), "The cost of the judge's tokens at `judge.price`.")
JUDGE_SKIPPED = Spec(
    "trajeval.judge.skipped", "counter", ("reason",), "Sampled runs that the budget left out: `thinned` or `exhausted`."
)
JUDGE_RATE = Spec(
    "trajeval.judge.effective_rate", "gauge", (), "The fraction of all runs that is currently judged, from 0 to 1."
)
BUDGET_LIMIT = Spec("trajeval.judge.budget.limit", "gauge", ("unit", "period"), "The budget, in `tokens` or `cost`.")
BUDGET_SPENT = Spec(
    "trajeval.judge.budget.spent",
    "gauge",
    ("unit", "period"),
    "How much of the budget all workers have spent or reserved.",
)

ALL = [value for value in list(globals().values()) if isinstance(value, Spec)]
