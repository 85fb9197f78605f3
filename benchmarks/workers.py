"""How judging scales with workers, on real Kafka and Redis, when each call to the judge takes one second."""

import tempfile
import time
from pathlib import Path

from tests.services import programs
from tests.support.fleet import Fleet
from tests.support.outside import Outside

WARM_UP, WINDOW = 5, 15  # seconds


def measure(folder, kafka, workers, concurrency):
    """Returns the verdicts a second, and the most calls that the judge held at once."""
    folder.mkdir()
    with programs.Redis(folder / "redis") as redis, Outside() as judge, Fleet(folder, kafka, redis, judge, 8) as fleet:
        runs = (WARM_UP + WINDOW + 10) * workers * concurrency
        receiver = fleet.serve()
        for start in range(1, runs, 100):
            receiver.send(*range(start, start + 100))
        fleet.wait_for(lambda: receiver.total("trajeval_queue_lag") >= runs, "the queue to fill")
        receiver.stop()

        judge.delay = 1
        judge.answering.clear()
        pool = [fleet.worker(f"worker-{number}", judge={"concurrency": concurrency}) for number in range(workers)]
        fleet.wait_until_shared(*pool)
        judge.answering.set()
        time.sleep(WARM_UP)
        before, began = len(judge.verdicts), time.monotonic()
        time.sleep(WINDOW)
        return (len(judge.verdicts) - before) / (time.monotonic() - began), judge.peak


def main():
    with tempfile.TemporaryDirectory() as folder, programs.Kafka(Path(folder, "kafka")) as kafka:
        print("workers  concurrency  runs/s  most in flight  against one worker")
        for concurrency in (50, 200):
            rates = []
            for workers in (1, 2):
                rate, peak = measure(Path(folder, f"{workers}x{concurrency}"), kafka, workers, concurrency)
                rates.append(rate)
                print(
                    f"{workers:>7}  {concurrency:>11}  {rate:>6.1f}  {peak:>14}  {rate / rates[0]:>18.2f}", flush=True
                )


if __name__ == "__main__":
    main()
