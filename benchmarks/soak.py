"""Sends a steady load for half an hour, and fails if memory or disk still grows once `late_window` has passed."""

import argparse
import itertools
import statistics

import grpc

from benchmarks.contenders import POLICIES, trajeval
from benchmarks.sending import send_paced, wait_until_at_rest
from benchmarks.traffic import SPANS_A_REQUEST, packed, recorded_runs

HOLD, WARM_UP = 10, 12  # seconds, the default settle; minutes, past the default late_window
FLAT = 1.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--spans-a-second", type=int, default=3000)
    options = parser.parse_args()
    traffic, interval = packed(itertools.cycle(recorded_runs())), SPANS_A_REQUEST / options.spans_a_second
    sizes = {"memory": [], "disk": []}
    # History is kept for days, so it is made small enough to fill during the warm-up.
    small = {"max_size": "8MiB"}
    with trajeval(HOLD, POLICIES["full policy"], recent=small, history=small) as service:
        for minute in range(1, options.minutes + 1):
            answers = send_paced(service.address, itertools.islice(traffic, round(60 / interval)), interval)
            if any(status != grpc.StatusCode.OK for status, _ in answers):
                raise SystemExit(f"a request was refused in minute {minute}")
            memory, disk = service.mib(), service.disk_mib()
            sizes["memory"].append(memory)
            sizes["disk"].append(disk)
            print(
                f"{minute:3} min: {service.finished():,.0f} runs, {memory:.0f} MiB, {disk:,.0f} MiB on disk", flush=True
            )
        wait_until_at_rest(service)
    for name, values in sizes.items():
        early, late = statistics.mean(values[WARM_UP : WARM_UP + 5]), statistics.mean(values[-5:])
        print(f"{name}: {early:,.0f} MiB in the five minutes after the warm-up, {late:,.0f} MiB in the last five")
        if late > FLAT * early:
            raise SystemExit(f"{name} is still growing")


if __name__ == "__main__":
    main()
