"""`trajeval runs --group-by` over a million and ten million rows, and what a run costs to store.

The rows come from checked, synthetic chats. Each file repeats them under new ids, times and tenants. As in a service,
2% of the runs have a judge's scores, and some are stored twice.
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
from otel_trajeval.history import Filter, History, HistorySettings, RowBuilder, files, listing, parquet
from otel_trajeval.history.items import item_of, lines_of
from otel_trajeval.model import Step, Trajectory

TOOLS = ["find_customer", "list_payments", "get_payment", "fraud_check", "issue_refund", "search_help", "open_ticket"]
PER_FILE, WEEK = 50_000, 7 * 24 * 3600
DISTINCT = 17_000  # more than a row group holds, so that repeating them does not help compression
QUERIES = {
    "by tenant and version": ["--group-by", "tenant,service_version"],
    "one check's runs by tenant": ["--group-by", "tenant", "--check", "repeated_tool_call"],
}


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


def write_file(history, template, number):
    """Every twentieth file also repeats the ids of 1,000 runs of the next."""
    count = PER_FILE + 1000 * (number % 20 == 0)
    start = int((time.time() - WEEK + number % 200 * WEEK / 200) * 1e6)
    at = f"make_timestamp({start} + (n % {PER_FILE}) * {WEEK * 5000 // PER_FILE} + (hash(n) % 50000)::BIGINT)"
    identity = f"(hash(n) >> 1)::BIGINT AS key, md5(n::VARCHAR) AS trace_id, {at} AS recorded"
    numbers = f"(SELECT {number * PER_FILE} + range AS n FROM range({count}))"
    with parquet.connect(1024, 1) as (connection, folder):
        rows = f"""
            SELECT t.* REPLACE (
                {identity}, {at} AS time, {at} AS started, 'tenant-' || hash(n, 1) % 500 AS tenant,
                '1.{number // 20}' AS service_version, md5((n // 3)::VARCHAR) AS conversation_id
            ) FROM (FROM read_parquet({[str(template)] * 3}) LIMIT {count}) t POSITIONAL JOIN {numbers}"""
        files.store(history.objects, "runs", parquet.copy(connection, folder, "runs", rows), time.time(), 3)
        if number % 20 == 0:
            scores = f"SELECT {identity}, 'judge' AS subject, 4 AS efficiency"
            scores += f" FROM (SELECT {number * PER_FILE} + range * 50 AS n FROM range({PER_FILE * 20 // 50}))"
            files.store(history.objects, "updates", parquet.copy(connection, folder, "updates", scores), time.time(), 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="a multiple of 500,000")
    most = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder, figures, written = Path(name), Figures(), 0
        (template := folder / "template.parquet").write_bytes(checked_rows(DISTINCT))
        (config := folder / "config.yaml").write_text("processors: {trajeval: {history: {location: history}}}")
        history = History(HistorySettings.in_folder(folder / "history"))
        for rows in (most // 10, most):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda n: write_file(history, template, n), range(written, rows // PER_FILE)))
            written = rows // PER_FILE
            size = sum(file.size for table in ("runs", "updates") for file in history.files(table))
            figures.add(f"{rows:,} rows: bytes per run", size / rows)
            for _ in range(3):
                for query, arguments in QUERIES.items():
                    command = ["runs", "--config", config, "--format", "json", *arguments]
                    done = timed([sys.executable, "-m", "otel_trajeval", *command])
                    counted = sum(json.loads(line)["runs"] for line in done.output.splitlines())
                    if not counted or ("--check" not in arguments and counted != rows + 1000 * (written % 20 == 1)):
                        raise SystemExit(f"{query} counted {counted:,} runs of {rows:,}")
                    figures.add(f"{rows:,} rows: {query}, seconds", done.seconds)
                    figures.add(f"{rows:,} rows: {query}, MiB", done.mib)
                began = time.monotonic()
                history.read(Filter(), lambda runs: list(listing.groups(runs, ["tenant", "service_version"], None)))
                figures.add(f"{rows:,} rows: the first, without start-up, seconds", time.monotonic() - began)
            figures.show()


if __name__ == "__main__":
    main()
