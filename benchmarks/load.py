"""Loads the real service over gRPC, and compares its CPU with that of a plain read of the same requests."""

import argparse
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil

from benchmarks.traffic import plain_read, requests
from otel_trajeval.demo.process import ServiceProcess

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def configuration(policy):
    """The defaults, journal and fsync included, but for a short `settle`."""
    return {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "127.0.0.1:0"}}}},
        # One recorded run lost its root, and is closed by idle_timeout.
        "processors": {"trajeval": {"policy": policy, "assembly": {"settle": "2s", "idle_timeout": "3s"}}},
        "exporters": {"prometheus": {"endpoint": "127.0.0.1:0"}},
        "service": {
            "pipelines": {
                "traces": {"receivers": ["otlp"], "processors": ["trajeval"]},
                "metrics": {"receivers": ["trajeval"], "exporters": ["prometheus"]},
            }
        },
    }


def send(address, payloads):
    with grpc.insecure_channel(address) as channel, ThreadPoolExecutor(2) as senders:
        export = channel.unary_unary(EXPORT)

        def send_one(payload):
            while True:
                try:
                    return export(payload, timeout=60)
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.UNAVAILABLE:
                        raise
                    time.sleep(0.5)

        list(senders.map(send_one, payloads))


def service_cpu(payloads, runs, policy):
    """CPU seconds from ready until every run is counted."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(json.dumps(configuration(policy)))
        with ServiceProcess(config) as service:
            process = psutil.Process(service.process.pid)
            before = sum(process.cpu_times()[:4])
            send(service.addresses["OTLP gRPC"], payloads)
            while service.total("trajeval_traces_open"):
                time.sleep(1)
            spent = sum(process.cpu_times()[:4]) - before
            counted = service.total("trajectory_runs_total")
            if counted != runs:
                raise SystemExit(f"{counted:.0f} runs were evaluated, not {runs}")
            status = Path(f"/proc/{process.pid}/status").read_text()
            return spent, int(status.split("VmHWM:")[1].split()[0]) / 1024


def plain_cpu(payloads):
    began = time.process_time()
    plain_read(payloads)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=125, help="times that each of the 80 recorded runs is sent")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--policy", type=lambda path: str(Path(path).resolve()))
    options = parser.parse_args()
    payloads, runs, spans = requests(options.rounds)
    print(f"{runs:,} runs, {spans:,} spans, {sum(map(len, payloads)) / 2**20:,.0f} MiB in {len(payloads)} requests")
    rows = {"spans a CPU-second": [], "plain read, spans a CPU-second": [], "CPU, in plain reads": [], "peak MiB": []}
    for _ in range(options.repeats):
        # Before and after, since a shared machine's speed drifts.
        before = plain_cpu(payloads)
        spent, peak = service_cpu(payloads, runs, options.policy)
        plain = (before + plain_cpu(payloads)) / 2
        for row, value in zip(rows.values(), (spans / spent, spans / plain, spent / plain, peak), strict=True):
            row.append(value)
    for name, values in rows.items():
        digits = 2 if max(values) < 20 else 0
        low, middle, high = (f"{value:,.{digits}f}" for value in (min(values), statistics.median(values), max(values)))
        print(f"{name:32} {middle:>8}  ({low} to {high})")


if __name__ == "__main__":
    main()
