"""On tau-bench's runs with their task ids removed: how often the nearest golden is the task's own."""

import sys

from otel_trajeval.goldens import Golden, Library
from otel_trajeval.goldens.golden import Expect
from otel_trajeval.goldens.nearest import Index
from otel_trajeval.model import Step
from tests.support.recordings import PUBLIC_DATA
from tools.public_runs import as_run, records


def _reference(record):
    """The benchmark's own actions for the task, with the simulated customer's instruction as the query."""
    task = record["info"]["task"]
    steps = [Step("tool_call", "assistant", action["name"]) for action in task["actions"]]
    return Golden(task_id=str(record["task_id"]), query=task["instruction"], steps=steps, expect=Expect("exact"))


def _recorded(record, run):
    steps = [step for step in run.steps if step.kind == "tool_call" and not step.error]
    return Golden(task_id=str(record["task_id"]), query=run.query, steps=steps, expect=Expect("exact"))


def _score(goldens, tests):
    """Hits, runs left with no golden, and the hits of edit distance alone, with ties shared out evenly."""
    library, index = Library(goldens), Index(goldens, actors=True)
    hits = unpaired = plain = 0
    for record, run in tests:
        found, distances = library.pair(run), index.distances(run)
        tied = [golden for golden, distance in zip(goldens, distances, strict=True) if distance == distances.min()]
        hits += found is not None and found.task_id == str(record["task_id"])
        unpaired += found is None
        plain += sum(golden.task_id == str(record["task_id"]) for golden in tied) / len(tied)
    return len(tests), hits, unpaired, plain


def measure(folder):
    for domain in ("airline", "retail"):
        runs = [(record, as_run(record["traj"])) for record in records(folder / f"tau-{domain}" / "runs.jsonl.gz")]
        yield domain, "reference actions", _score([*{r["task_id"]: _reference(r) for r, _ in runs}.values()], runs)
        if len({record["task_id"] for record, _ in runs}) < len(runs):
            trials = {record["trial"] for record, _ in runs}
            folds = [
                _score([_recorded(*p) for p in runs if p[0]["trial"] == t], [p for p in runs if p[0]["trial"] != t])
                for t in trials
            ]
            yield domain, "another trial", [*map(sum, zip(*folds, strict=True))]


def rows(folder):
    for domain, source, (runs, hits, unpaired, plain) in measure(folder):
        yield f"| {domain} | {source} | {runs} | {hits / runs:.0%} | {unpaired / runs:.0%} | {plain / runs:.0%} |"


if __name__ == "__main__":
    if not PUBLIC_DATA.is_dir():
        sys.exit("set TRAJEVAL_PUBLIC_DATA to the folder that holds tau-airline and tau-retail")
    print(
        "| runs | goldens from | look-ups | own golden | no golden | edit distance alone |",
        *rows(PUBLIC_DATA),
        sep="\n",
    )
