"""Loads the real service over gRPC, in turn with release 886b74c and the Collector's tail_sampling."""

import argparse
import statistics
import time
from pathlib import Path

import grpc

from benchmarks import traffic
from benchmarks.contenders import POLICIES, collector, trajeval
from benchmarks.figures import Figures
from benchmarks.sending import send, send_paced, wait_until_finished

HOLD = 2  # seconds
PARTS = ["cpu", "latency", "memory"]


def cpu_of(starting, payloads, runs):
    """In seconds, from ready until every run is finished and the service has written its history."""
    with starting as contender:
        before = contender.cpu()
        send(contender.address, payloads)
        wait_until_finished(contender, runs)
        return contender.stop() - before


def p99_of(starting, payloads, runs, seconds):
    with starting as contender:
        answers = send_paced(contender.address, payloads, seconds / len(payloads))
        if any(status != grpc.StatusCode.OK for status, _ in answers):
            raise SystemExit("a request was refused at half load")
        wait_until_finished(contender, runs)
    return 1000 * statistics.quantiles([took for _, took in answers], n=100)[98]


def memory_of(starting, payloads, runs, open_metric):
    with starting as contender:
        send(contender.address, payloads)
        time.sleep(3)
        if (held := contender.total(open_metric)) < runs:
            raise SystemExit(f"{held:.0f} runs are open, not {runs}")
        return contender.mib()


def measure_cpu(figures, release, label, policies, payloads, runs, spans):
    theirs = spans / cpu_of(collector(HOLD), payloads, runs)
    figures.add(f"{label}, Collector: spans per CPU-second", theirs)
    for name in policies:
        seconds = cpu_of(trajeval(HOLD, POLICIES[name]), payloads, runs)
        figures.beside(f"{label}, {name}: spans per CPU-second", spans / seconds, theirs)
        if release:
            earlier = cpu_of(trajeval(HOLD, POLICIES[name], build=release), payloads, runs)
            figures.add(f"{label}, {name}: CPU, over the release's", seconds / earlier)


def measure_latency(figures, payloads, runs, seconds):
    theirs = p99_of(collector(HOLD), payloads, runs, seconds)
    figures.add("Collector: p99 ms to acknowledge", theirs)
    for name, policy in POLICIES.items():
        ours = p99_of(trajeval(HOLD, policy), payloads, runs, seconds)
        figures.beside(f"{name}: p99 ms to acknowledge", ours, theirs)


def measure_memory(figures, payloads, runs):
    theirs = memory_of(collector(600), payloads, runs, "otelcol_processor_tail_sampling_sampling_traces_on_memory")
    figures.add(f"Collector: MiB with {runs:,} runs open", theirs)
    for name, policy in POLICIES.items():
        ours = memory_of(trajeval(600, policy), payloads, runs, "trajeval_traces_open")
        figures.beside(f"{name}: MiB with {runs:,} runs open", ours, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=250, help="times that each of the 80 recorded runs is sent")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--release", type=Path, help="a folder in which an earlier release is installed")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rate", type=int, default=10_000, help="spans per second at which latency is taken")
    options, figures = parser.parse_args(), Figures()
    loads = {"recorded": traffic.requests(options.rounds), "coding": traffic.coding_requests(options.rounds)}
    for label, (payloads, runs, spans) in loads.items():
        size = sum(map(len, payloads)) / 2**20
        print(f"{label}: {runs:,} runs, {spans:,} spans, {size:,.0f} MiB in {len(payloads)} requests", flush=True)
    (payloads, runs, spans), parts = loads["recorded"], options.only or PARTS
    for _ in range(options.repeats):
        if "cpu" in parts:
            measure_cpu(figures, options.release, "recorded", POLICIES, *loads["recorded"])
            measure_cpu(figures, options.release, "coding", ["no policy"], *loads["coding"])
        if "latency" in parts:
            measure_latency(figures, payloads, runs, spans / options.rate)
        if "memory" in parts:
            measure_memory(figures, payloads, runs)
    figures.show()


if __name__ == "__main__":
    main()
