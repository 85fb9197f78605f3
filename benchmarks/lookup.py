"""Finding the nearest of 10,000 goldens, beside a plain Python scan that computes the same edit distances."""

import random
import statistics
import time

from otel_trajeval.goldens import Golden, Library
from otel_trajeval.goldens.paths import both_signatures, without_repeats
from otel_trajeval.model import Step, Trajectory

GOLDENS, LOOK_UPS, SCANS = 10_000, 300, 10


def _step(rng):
    return Step("tool_call", f"agent_{rng.randrange(4)}", f"tool_{rng.randrange(12)}")


def library_of(count, rng):
    def one(number):
        query = " ".join(f"word{int(rng.paretovariate(0.4)) % 3000}" for _ in range(12))
        return Golden(task_id=f"task-{number}", query=query, steps=[_step(rng) for _ in range(rng.randint(3, 20))])

    return [one(number) for number in range(count)]


def strayed(golden, rng):
    """A run of the golden's task, with one step changed and one added."""
    steps = [*golden.steps]
    steps[rng.randrange(len(steps))] = _step(rng)
    steps.insert(rng.randrange(len(steps)), _step(rng))
    return Trajectory(query=golden.query, steps=steps)


def _edit_distance(ours, theirs):
    row = list(range(len(theirs) + 1))
    for number, step in enumerate(ours, 1):
        above, row = row, [number]
        for place, other in enumerate(theirs):
            row.append(min(above[place] + (step != other), above[place + 1] + 1, row[place] + 1))
    return row[-1] / max(len(ours), len(theirs), 1)


def _paths(run, goldens):
    return [[*map(without_repeats, both_signatures(run, golden))] for golden in goldens]


def plain_distances(run, goldens):
    return [_edit_distance(*pair) for pair in _paths(run, goldens)]


def _timed(function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    return time.process_time() - began, result


def main():
    rng = random.Random(0)
    goldens = library_of(GOLDENS, rng)
    library, sources = Library(goldens), rng.sample(goldens, LOOK_UPS)
    runs = [strayed(golden, rng) for golden in sources]
    building, _ = _timed(library.compare, runs[0])
    times, found = zip(*(_timed(library.pair, run) for run in runs), strict=True)
    # The scan gets its signatures for nothing, and does not filter or break ties.
    scans = [
        _timed(lambda pairs: min(_edit_distance(*p) for p in pairs), _paths(run, goldens))[0] for run in runs[:SCANS]
    ]
    ours, plain = statistics.mean(times[:SCANS]), statistics.mean(scans)
    print(f"index of {GOLDENS:,} goldens built in {building:.2f} s")
    print(f"look-up {statistics.mean(times) * 1000:.2f} ms of CPU over {LOOK_UPS} runs")
    print(f"on {SCANS} of them: {ours * 1000:.2f} ms against {plain * 1000:.0f} ms, {plain / ours:.0f} times as fast")
    print(f"found the run's own golden for {sum(a is b for a, b in zip(found, sources, strict=True))} of {LOOK_UPS}")


if __name__ == "__main__":
    main()
