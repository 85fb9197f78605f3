"""What one look for changes costs the service, and how often an unchanged week raises a change.

The runs are invented bank chats. An unchanged week has a canary and two releases that change nothing, and its nights,
its weekend and each of its days have a mix of tasks of their own.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.commands import mib_of
from benchmarks.figures import Figures
from otel_trajeval.changes.state import State
from otel_trajeval.changes.timeline import DAY, WEEK
from otel_trajeval.documents import Document
from otel_trajeval.history import History, HistorySettings, files, parquet
from tests.changes.agents import BANK, row_of, runs_of
from tests.changes.weeks import Watcher, unchanged_week

PER_FILE = 20_000


def write_week(history, template, rows, now):
    """The last three days are of a new version, and a conversation has two turns."""
    for first in range(0, rows, PER_FILE):
        at = f"make_timestamp({int((now - WEEK) * 1e6)} + n * {WEEK * 10**6 // rows})"
        query = f"""
            SELECT t.* REPLACE (
                (hash(n) >> 1)::BIGINT AS key, md5(n::VARCHAR) AS trace_id, {at} AS recorded, {at} AS time,
                if(n < {rows * 4 // 7}, '1.4', '1.5') AS service_version, md5((n // 2)::VARCHAR) AS conversation_id
            ) FROM '{template}' t POSITIONAL JOIN (SELECT {first} + range AS n FROM range({PER_FILE}))"""
        with parquet.connect(1024, 1) as (connection, folder):
            written = now - WEEK + (first + PER_FILE) / rows * WEEK
            files.store(history.objects, "runs", parquet.copy(connection, folder, "runs", query), written, 3)


def one_look(history, state):
    """The new state, CPU-seconds and MiB."""
    peak = 0
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "otel_trajeval.changes.looking"]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, env=environment) as child:
            with child.stdin:
                child.stdin.write(pickle.dumps((history.settings, Document("policy", {}), state)))
            while child.poll() is None:
                peak = max(peak, mib_of(child.pid, "VmHWM"))
                time.sleep(0.02)
        output.seek(0)
        return *msgspec.json.decode(output.read(), type=tuple[State, float]), peak


def cost(sizes):
    figures, now = Figures(), time.time()
    runs = [row_of(run) for run in runs_of(BANK, PER_FILE, 0)]
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            (template := Path(folder, "template.parquet")).write_bytes(parquet.from_records("runs", runs))
            history, state = History(HistorySettings.in_folder(Path(folder, "history"))), State()
            write_week(history, template, rows, now - 600)
            for look in range(4):
                state, seconds, mib = one_look(history, state)
                name = f"{rows:,} runs a week: {'each later' if look else 'the first'} look"
                figures.add(f"{name}, CPU-seconds", seconds)
                figures.add(f"{name}, MiB", mib)
                more = runs_of(BANK, max(1, min(rows * 300 // WEEK, 5000)), f"more/{look}")
                at = now - 500 + 100 * look
                history.write("runs", [row_of(run, time=at, recorded=at, service_version="1.5") for run in more])
            if state.notices:
                raise SystemExit(f"nothing changed, but: {state.notices[0].change.message}")
        figures.show()


def false_alarms(chats, days, minutes, seed):
    return Watcher(unchanged_week(chats * days // 7, seed, days=days)).watch(minutes / 60)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[20_000, 1_000_000], help="multiples of 20,000")
    parser.add_argument("--weeks", type=int, default=0, help="how many unchanged weeks to play; each takes minutes")
    parser.add_argument("--chats", type=int, default=20_000, help="in a week")
    parser.add_argument("--days", type=int, default=7, help="in each of those weeks")
    parser.add_argument("--minutes", type=float, default=5, help="between looks")
    parser.add_argument("--seed", type=int, default=100, help="of the first week")
    options = parser.parse_args()
    if not options.weeks:
        cost(options.rows)
        return
    seeds, raised = range(options.seed, options.seed + options.weeks), 0
    with ProcessPoolExecutor() as pool:
        weeks = pool.map(partial(false_alarms, options.chats, options.days, options.minutes), seeds)
        for seed, notices in zip(seeds, weeks, strict=True):
            raised += bool(notices)
            for notice in notices:
                print(f"week {seed}, day {notice.noticed / DAY:.1f}: {notice.change.message}", flush=True)
    print(f"{raised} of {options.weeks} unchanged weeks raised a change")


if __name__ == "__main__":
    main()
