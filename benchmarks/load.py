"""Loads the real service over gRPC, beside a plain read of the same requests and the Collector's tail_sampling."""

import argparse
import statistics
import time

import grpc

from benchmarks.contenders import POLICIES, collector, trajeval
from benchmarks.figures import Figures
from benchmarks.sending import send, send_paced, wait_until_finished
from benchmarks.traffic import requests
from benchmarks.yardstick import Yardstick

HOLD = 2  # seconds


def cpu_of(starting, payloads, runs, spans):
    """From ready until every run is finished: the seconds, the same in plain reads, and the peak MiB."""
    with starting as contender, Yardstick(payloads).beside(contender) as yardstick:
        before = contender.cpu()
        send(contender.address, payloads)
        wait_until_finished(contender, runs)
        spent = contender.cpu() - before
        return spent, spent * yardstick.spans_a_second / spans, contender.mib("VmHWM")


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


def measure_cpu(figures, payloads, runs, spans):
    """Returns the seconds that one core needs for them."""
    seconds, theirs, _ = cpu_of(collector(HOLD), payloads, runs, spans)
    figures.add("Collector: spans per CPU-second", spans / seconds)
    figures.add("Collector: CPU, in plain reads", theirs)
    spent = {}
    for name, policy in POLICIES.items():
        spent[name], reads, peak = cpu_of(trajeval(HOLD, policy), payloads, runs, spans)
        figures.beside(f"{name}: spans per CPU-second", spans / spent[name], spans / seconds)
        figures.add(f"{name}: CPU, in plain reads", reads)
        figures.add(f"{name}: peak MiB", peak)
    return spent["no policy"]


def measure_latency(figures, payloads, runs, seconds):
    theirs = p99_of(collector(HOLD), payloads, runs, seconds)
    figures.add("Collector: p99 ms to acknowledge", theirs)
    for name, policy in POLICIES.items():
        figures.beside(
            f"{name}: p99 ms to acknowledge", p99_of(trajeval(HOLD, policy), payloads, runs, seconds), theirs
        )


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
    options, figures = parser.parse_args(), Figures()
    payloads, runs, spans = requests(options.rounds)
    print(f"{runs:,} runs, {spans:,} spans, {sum(map(len, payloads)) / 2**20:,.0f} MiB in {len(payloads)} requests")
    for _ in range(options.repeats):
        full_load = measure_cpu(figures, payloads, runs, spans)
        measure_latency(figures, payloads, runs, 2 * full_load)
        measure_memory(figures, payloads, runs)
    figures.show()


if __name__ == "__main__":
    main()
