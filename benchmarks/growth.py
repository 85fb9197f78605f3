"""Each size that users control, at a large value and at ten times that."""

import json
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.commands import timed_check
from benchmarks.contenders import trajeval
from benchmarks.load import memory_of
from benchmarks.lookup import library_of
from benchmarks.traffic import json_lines, requests, write
from tests.support.long_runs import GOLDEN, POLICY, SHAPES, long_run
from tests.support.recordings import TRACES
from tests.support.spans import agent, answers, document, model, says, tool

REPEATS = 3


def _json(path, *values):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, values)))
    return path


def _recorded(folder, runs):
    return runs, write(folder / "runs.jsonl", json_lines(TRACES), runs)


def spans_in_a_run(shape, folder, spans):
    options = "--policy", _json(folder / "policy.yaml", POLICY), "--goldens", _json(folder / "golden.json", GOLDEN)
    return 1, _json(folder / "run.json", document(*long_run(shape, spans))), *options


def bytes_in_a_span(folder, size):
    page = "".join(f"Order ORD-{number:08} for anna@example.com is due\n" for number in range(size // 47))

    def run(trace):
        read, sent = (
            tool(2, 1, "look", {}, page, call_id="c", trace=trace),
            tool(4, 1, "send", {"a": page}, trace=trace),
        )
        shown = model(3, 1, [says("user", "Go on"), answers("c", page)], says("assistant", page), trace=trace)
        return document(agent(1, None, "desk", trace=trace), read, shown, sent)

    return 2, _json(folder / "runs.jsonl", run(1), run(2)), "--policy", _json(folder / "policy.yaml", POLICY)


def rules(folder, count):
    listed = [{"name": f"r{n}", "deny": f'step.name == "issue_refund" && step.args.amount > {n}'} for n in range(count)]
    return *_recorded(folder, 160), "--policy", _json(folder / "policy.yaml", {"rules": listed})


def goldens(folder, count):
    for golden in library_of(count, random.Random(0)):
        _json(folder / "goldens" / f"{golden.task_id}.json", msgspec.to_builtins(golden))
    return *_recorded(folder, 160), "--goldens", folder / "goldens"


def bytes_in_a_file(folder, size):
    average = write(folder / "sample", json_lines(TRACES), len(TRACES)).stat().st_size / len(TRACES)
    return _recorded(folder, round(size / average))


SIZES = {
    **{f"spans in a run: {shape}": (partial(spans_in_a_run, shape), 1000) for shape in SHAPES},
    "bytes in a span": (bytes_in_a_span, 10**6),
    "rules": (rules, 100),
    "goldens": (goldens, 1000),
    "bytes in a file": (bytes_in_a_file, 10**8),
}


def measure(prepare, size):
    with tempfile.TemporaryDirectory() as folder:
        arguments = prepare(Path(folder), size)
        tries = [timed_check(*arguments) for _ in range(REPEATS)]
    return f"{size:>13,} {statistics.median(t.seconds for t in tries):6.2f} s {max(t.mib for t in tries):5.0f} MiB"


def main():
    for name, (prepare, size) in SIZES.items():
        print(f"{name:46} {measure(prepare, size)} | {measure(prepare, 10 * size)}", flush=True)
    for rounds in (125, 1250):
        payloads, runs, _ = requests(rounds)
        mib = memory_of(trajeval(1200, max_open_runs=10**6), payloads, runs, "trajeval_traces_open")
        print(f"{runs:,} runs open: {mib:.0f} MiB")


if __name__ == "__main__":
    main()
