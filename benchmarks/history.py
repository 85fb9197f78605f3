"""`trajeval runs --group-by` over a million and ten million rows, and what a run costs to store.

The rows come from checked, synthetic chats, which SQL repeats under new ids, times and tenants. They are laid out as a
service leaves them: merged files of 200,000 rows, and the small files of the last hours. 2% of the runs have a judge's
scores, 0.1% a late finding that fails them, and 0.5% a second row. Every count is checked.

Writing ten million paths takes minutes, and these queries read no byte of them. So without `--whole`, the merged files
have nulls in the columns of `UNREAD`. The bytes per run always come from whole rows.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import timed
from benchmarks.figures import Figures
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import History, HistorySettings, RowBuilder, files, parquet
from otel_trajeval.history.items import item_of, lines_of
from otel_trajeval.history.upkeep import FAN_IN
from otel_trajeval.model import Step, Trajectory

TOOLS = ["find_customer", "list_payments", "get_payment", "fraud_check", "issue_refund", "search_help", "open_ticket"]
PER_FILE, WEEK = 200_000, 7 * 24 * 3600
DISTINCT = 17_000  # more than a row group holds, so that repeating them does not help compression
QUERIES = {
    "by tenant and version": ["--group-by", "tenant,service_version"],
    "one check": ["--group-by", "tenant", "--check", "refunds_a_day"],
}
UNREAD = ("path", "earlier", "calls", "tools", "agents")
HEX = "lower(hex(hash({0}, 2)) || hex(hash({0}, 3)))"
AT = f"make_timestamp({int((time.time() - WEEK) * 1e6)} + n * {WEEK // 10} + (hash(n) % 50000)::BIGINT)"
IDENTITY = f"(hash(n)::HUGEINT - {1 << 63})::BIGINT AS key, {HEX.format('n')} AS trace_id, {AT} AS recorded"


def chat(rng, now):
    steps, at = [], now

    def add(kind, name, **fields):
        nonlocal at
        start, at = at + rng.random() / 100, at + 0.01 + rng.expovariate(2)
        steps.append(Step(kind, "teller", name, span_id="1", start=start, end=at, **fields))

    def think():
        read, written = rng.randrange(500, 9000), rng.randrange(20, 400)
        add("llm_call", "big-model", model="big-model", tokens=read + written, input_tokens=read, output_tokens=written)

    add("agent_invoke", "teller")
    for tool in TOOLS[:1] * 5 if rng.random() < 0.01 else rng.sample(TOOLS, rng.randint(1, 6)):
        think()
        add("tool_call", tool, args={"id": 1}, output="ok", error="HTTP 503" if rng.random() < 0.02 else None)
    think()
    tokens, took = sum(step.tokens for step in steps), round((at - now) * 1000, 3)
    return Trajectory(service="bank", final_answer="Done.", total_tokens=tokens, total_latency_ms=took, steps=steps)


def checked_rows(count):
    evaluator, rng, now = Evaluator.load(), random.Random(0), time.time()
    checked = [(run, evaluator.evaluate(run)) for run in (chat(rng, now) for _ in range(count))]
    builder, began = RowBuilder(evaluator), time.process_time()
    items = [item_of("runs", [builder.row(*each) for each in checked[at : at + 20]]) for at in range(0, count, 20)]
    built = time.process_time()
    with parquet.writing(None) as (connection, folder):
        data = parquet.from_lines(connection, folder, "runs", (lines_of(item.payload) for item in items))
    steps = sum(len(run.steps) for run, _ in checked) / count
    print(
        f"a run has {steps:.1f} steps, and {sum(len(item.payload) for item in items) / count:.0f} bytes in the outbox"
    )
    print(f"CPU per run: {(built - began) / count * 1e6:.0f} µs for its row,", end=" ")
    print(f"{(time.process_time() - built) / count * 1e6:.0f} µs to write it")
    return data


def spread(template, start, count, *, is_whole=True, spans=9):
    """SQL for runs `start` and on. Ten million of them span a week."""
    nulls = "".join(f", CASE WHEN false THEN {name} END AS {name}" for name in UNREAD if not is_whole)
    return f"""
        SELECT t.* REPLACE (
            {IDENTITY}, {AT} AS time, {AT} AS started, {spans} AS spans, 'tenant-' || hash(n, 1) % 500 AS tenant,
            '1.' || n // 1000000 AS service_version, {HEX.format("n // 3")} AS conversation_id {nulls}
        ) FROM (FROM read_parquet({[str(template)] * (count // DISTINCT + 1)}) LIMIT {count}) t
        POSITIONAL JOIN (SELECT {start} + range AS n FROM range({count}))"""


def write_part(history, template, start, is_whole):
    """The next `PER_FILE` runs, their updates, and fuller rows for the last 1,000 runs before them."""
    again = f"UNION ALL ({spread(template, start - 1000, 1000, is_whole=is_whole, spans=10)})" * (start > 0)
    numbers = f"(SELECT range AS n FROM range({start}, {start + PER_FILE}, {{}}))"
    late = "{'check': 'refunds_a_day', 'level': 'fail', 'agent': 'teller', 'tool': 'issue_refund'}"
    queries = {
        "runs": f"({spread(template, start, PER_FILE, is_whole=is_whole)}) {again}",
        "updates": f"""
            SELECT {IDENTITY}, 'judge' AS subject, false AS unsafe, 4 AS efficiency FROM {numbers.format(50)}
            UNION ALL BY NAME
            SELECT {IDENTITY}, 'limit' AS subject, {late}::{parquet.columns("updates")["finding"]} AS finding
            FROM {numbers.format(1000)}""",
    }
    with parquet.connect(1024, 1) as (connection, folder):
        for table, query in queries.items():
            files.store(history.objects, table, parquet.copy(connection, folder, table, query), time.time(), 3)


def write_small_files(history, template):
    """As many as can wait to be merged, at each of three levels. Returns how many runs they hold."""
    total = 0
    with parquet.connect(1024, 1) as (connection, folder):
        for level, count in enumerate((10, 120, 1440)):
            for _ in range(FAN_IN - 1):
                total += count
                data = parquet.copy(connection, folder, "runs", spread(template, -total, count))
                files.store(history.objects, "runs", data, time.time(), level)
    return total


def fill(history, template, start, rows, is_whole):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda at: write_part(history, template, at, is_whole), range(start, rows, PER_FILE)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help=f"a multiple of {10 * PER_FILE:,}")
    parser.add_argument("--whole", action="store_true", help="write every column of every row")
    options = parser.parse_args()
    if options.rows <= 0 or options.rows % (10 * PER_FILE):
        parser.error(f"--rows must be a multiple of {10 * PER_FILE:,}")
    with tempfile.TemporaryDirectory() as name:
        folder, figures, written = Path(name), Figures(), 0
        (template := folder / "template.parquet").write_bytes(checked_rows(DISTINCT))
        with parquet.connect(1024, 1) as (connection, scratch):
            size = len(parquet.copy(connection, scratch, "runs", spread(template, 0, 3 * DISTINCT)))
        print(f"a run takes {size / (3 * DISTINCT):.0f} bytes in history")
        (config := folder / "config.yaml").write_text("processors: {trajeval: {history: {location: history}}}")
        history = History(HistorySettings.in_folder(folder / "history"))
        unmerged = write_small_files(history, template)
        command = [sys.executable, "-m", "otel_trajeval", "runs", "--config", config, "--format", "json"]
        # An installed package has its bytecode, whatever this shell says.
        installed = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        timed([*command, "--limit", "1"], installed)
        for rows in (options.rows // 10, options.rows):
            fill(history, template, written, rows, options.whole)
            written = rows
            expected = {"by tenant and version": rows + unmerged, "one check": rows // 1000}
            for _ in range(3):
                for query, arguments in QUERIES.items():
                    done = timed([*command, *arguments], installed)
                    counted = sum(json.loads(line)["runs"] for line in done.output.splitlines())
                    if counted != expected[query]:
                        raise SystemExit(f"{query} counted {counted:,} runs, not {expected[query]:,}")
                    figures.add(f"{rows:,} rows: {query}, seconds", done.seconds)
                    figures.add(f"{rows:,} rows: {query}, CPU-seconds", done.cpu_seconds)
                    figures.add(f"{rows:,} rows: {query}, MiB", done.mib)
            figures.show()


if __name__ == "__main__":
    main()
