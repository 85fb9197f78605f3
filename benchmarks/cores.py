"""What a second process gains, and how long other senders wait while heavy runs are checked."""

import argparse
import random
import statistics
import threading
import time

from benchmarks import contenders, sending, traffic
from benchmarks.figures import Figures
from tests.support import large_runs
from tests.support.spans import agent, request, tool

POLICY = contenders.POLICIES["full policy"]


def runs_per_second(processes, rounds):
    """From the first request to the last verdict, with the sender on the same cores."""
    payloads, runs, _ = traffic.requests(rounds)
    with contenders.trajeval(1, POLICY, processes=processes) as service:
        began, cpu = time.monotonic(), service.cpu()
        sending.send(service.address, payloads)
        while service.finished() < runs * 0.98:  # the few that lack a root wait for a timeout
            time.sleep(0.25)
        seconds, finished, cpu = time.monotonic() - began, service.finished(), service.cpu() - cpu
        tree = (service.process, *service.process.children())
        return finished / seconds, cpu / finished * 1000, sum(each.memory_full_info().pss for each in tree) / 2**20


def reads_then_writes(trace):
    """30 pages of 50 kB, then 300 writes."""
    words = random.Random(trace)
    pages = (" ".join(f"w{words.randrange(10**6)}" for _ in range(6250)) for _ in range(30))
    reads = (tool(n, 1, "search_docs", {"page": n}, page, trace=trace) for n, page in enumerate(pages, 2))
    writes = (
        tool(n, 1, "issue_refund", {"to": f"u{n}@example.com", "note": f"w{n}"}, trace=trace) for n in range(40, 340)
    )
    return [request(*reads, *writes, agent(1, None, "orders_agent", at=(1, 1000), trace=trace))]


def emoji_results(trace):
    """40 results of 5 MB."""
    text = large_runs.EMOJI + large_runs.prose(5 * large_runs.MB)
    results = [request(tool(n, 1, "search_docs", {"page": n}, text, trace=trace)) for n in range(2, 42)]
    return [*results, request(agent(1, None, "faq_agent", trace=trace))]


def acknowledgement_p99(processes, heavy):
    """Of 10 requests a second, for 10 seconds, while `heavy` is sent and checked."""
    payloads = traffic.requests(100)[0][:100]
    with contenders.trajeval(1, POLICY, processes=processes) as service:
        sender = threading.Thread(target=sending.send, args=(service.address, heavy))
        sender.start()
        results = sending.send_paced(service.address, payloads, 0.1)
        sender.join()
        if refused := [code for code, _ in results if code.name != "OK"]:
            raise SystemExit(f"{len(refused)} requests were refused")
        return statistics.quantiles([seconds for _, seconds in results], n=100, method="inclusive")[98] * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=250, help="of the recorded runs")
    options, figures = parser.parse_args(), Figures()
    heavy = {
        "20 runs of 30 pages and 300 writes": [one for trace in range(1, 21) for one in reads_then_writes(trace)],
        "a run of 40 results of 5 MB": emoji_results(1),
    }
    for _ in range(options.repeats):
        rates = {}
        for processes in (1, 2):
            rates[processes], cpu, mib = runs_per_second(processes, options.rounds)
            figures.add(f"processes: {processes}, runs per second", rates[processes])
            figures.add(f"processes: {processes}, CPU ms per run", cpu)
            figures.add(f"processes: {processes}, MiB", mib)
        figures.add("two processes over one", rates[2] / rates[1])
    for processes in (1, 2):
        for name, payloads in heavy.items():
            figures.add(f"processes: {processes}, p99 ms beside {name}", acknowledgement_p99(processes, payloads))
    figures.show()


if __name__ == "__main__":
    main()
