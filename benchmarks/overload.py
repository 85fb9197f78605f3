"""Offers the service three times what it can take, and then a third of it."""

import argparse
import itertools
import threading
import time
from collections import Counter

import grpc

from benchmarks.contenders import trajeval
from benchmarks.sending import send, send_paced, wait_until_at_rest, wait_until_finished
from benchmarks.traffic import packed, recorded_runs, requests

HOLD = 10  # the default settle
# The soft limit is so low that it acts before max_open_runs. The spike is 192 MiB for requests and 200 for history.
LIMITER = {"limit_mib": 584, "spike_limit_mib": 392}


def requests_a_second():
    payloads, runs, _ = requests(100)
    with trajeval(1) as service:
        before = service.cpu()
        send(service.address, payloads)
        wait_until_finished(service, runs)
        return len(payloads) / (service.cpu() - before)


def watch(service, stop):
    began = time.monotonic()
    while not stop.wait(10):
        counts = f"{service.finished():,.0f} finished, {service.total('trajeval_traces_open'):,.0f} open"
        counts += f", {service.total('trajeval_requests_refused', reason='memory'):,.0f} requests refused for memory"
        print(f"{time.monotonic() - began:4.0f} s: {counts}, {service.mib():.0f} MiB", flush=True)


def offer(service, traffic, rate, seconds):
    began = time.monotonic()
    answers = send_paced(service.address, itertools.islice(traffic, round(rate * seconds)), 1 / rate)
    statuses = Counter(status.name for status, _ in answers)
    slowest = max(took for _, took in answers)
    print(
        f"{len(answers) / (time.monotonic() - began):.0f} requests a second: {dict(statuses)}, slowest {slowest:.1f} s"
    )
    return statuses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120)
    seconds, capacity, stop = parser.parse_args().seconds, requests_a_second(), threading.Event()
    print(f"it can take {capacity:.0f} requests a second")
    traffic = packed(itertools.cycle(recorded_runs()))
    with trajeval(HOLD, limiter=LIMITER) as service:
        (watcher := threading.Thread(target=watch, args=(service, stop), daemon=True)).start()
        flood = offer(service, traffic, 3 * capacity, seconds)
        offer(service, traffic, capacity / 3, 60)
        calm = offer(service, traffic, capacity / 3, 30)
        wait_until_at_rest(service)
        stop.set()
        watcher.join()
        print(f"peak {service.mib('VmHWM'):.0f} MiB")
        failed = {
            "refusals are retryable": flood.keys() != {"OK", grpc.StatusCode.UNAVAILABLE.name},
            "memory stays under the limit": service.mib("VmHWM") > LIMITER["limit_mib"],
            "it recovers": calm.keys() != {"OK"},
        }
    if any(failed.values()):
        raise SystemExit(f"not true: {', '.join(claim for claim, fails in failed.items() if fails)}")


if __name__ == "__main__":
    main()
