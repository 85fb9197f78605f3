"""Runs `trajeval check` on files, beside agentevals-cli."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import agentevals
from benchmarks.commands import timed, timed_check
from benchmarks.contenders import POLICIES
from benchmarks.figures import Figures
from benchmarks.traffic import json_lines, write
from tests.support.recordings import TRACES, recording

RUNS_A_FILE = 100


def measure(figures, name, files, runs, eval_set):
    theirs = timed(agentevals.command(files, eval_set), agentevals.ENVIRONMENT)
    if (scored := len(agentevals.scores(theirs.output))) != runs:
        raise SystemExit(f"agentevals scored {scored} runs, not {runs}")
    figures.add(f"agentevals: seconds for {name}", theirs.seconds)
    figures.add(f"agentevals: peak MiB for {name}", theirs.mib)
    for label, policy in POLICIES.items():
        ours = timed_check(runs, *files, *(["--policy", policy] if policy else []))
        figures.add(f"{label}: seconds for {name}", ours.seconds)
        figures.add(f"{label}: times as fast for {name}", theirs.seconds / ours.seconds)
        figures.add(f"{label}: peak MiB for {name}", ours.mib)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100, help=f"of {RUNS_A_FILE} runs each")
    parser.add_argument("--repeats", type=int, default=3)
    options, figures = parser.parse_args(), Figures()
    agentevals.install()
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), options.files * RUNS_A_FILE
        agentevals.write_eval_set(eval_set := folder / "eval-set.json")
        singles = {path: write(folder / f"single-{n}.jsonl", json_lines([path], n)) for n, path in enumerate(TRACES)}
        readable = agentevals.readable(singles, eval_set)
        texts = json_lines(readable)
        files = [write(folder / f"{number}.jsonl", texts, RUNS_A_FILE) for number in range(options.files)]
        size, dialects = sum(file.stat().st_size for file in files), sorted({path.parent.name for path in readable})
        print(f"{runs:,} runs in {size / 2**20:,.0f} MiB, from {len(readable)} recordings of {', '.join(dialects)}")
        for _ in range(options.repeats):
            measure(figures, f"{runs:,} runs", files, runs, eval_set)
        for _ in range(3 * options.repeats):
            measure(figures, "one run", [singles[recording("google-adk-native/refund")]], 1, eval_set)
    figures.show()


if __name__ == "__main__":
    main()
