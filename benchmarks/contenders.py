"""trajeval and the Collector behind one face: an address, a process, and how many traces each has finished."""

import json
import os
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.commands import mib_of
from otel_trajeval.demo.process import ServiceProcess
from tests.services import programs, tools

HERE = Path(__file__).parent
POLICIES = {"no policy": None, "full policy": str(HERE / "policy.yaml")}


@dataclass
class Contender:
    address: str
    process: psutil.Process
    folder: Path
    metrics_url: str
    finished_metric: str

    def cpu(self):
        return sum(sum(each.cpu_times()[:4]) for each in (self.process, *self.process.children(recursive=True)))

    def stop(self):
        """Returns its CPU-seconds, with what it spends on stopping."""
        self.process.terminate()
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        return self.cpu()

    def mib(self, which="VmRSS"):
        return sum(mib_of(each.pid, which) for each in (self.process, *self.process.children(recursive=True)))

    def disk_mib(self):
        return int(subprocess.run(["du", "-sk", self.folder], capture_output=True).stdout.split()[0]) / 1024

    def total(self, prefix, **labels):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.metrics_url) as reply:
            families = text_string_to_metric_families(reply.read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name.startswith(prefix))
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def finished(self):
        return self.total(self.finished_metric)


@contextmanager
def trajeval(hold, policy=None, limiter=None, max_open_runs=None, build=None, **settings):
    """The defaults, journal and fsync included, but for how many seconds a run is held."""
    # One recorded run lost its root, and is closed by idle_timeout.
    assembly = {"settle": f"{hold}s", "idle_timeout": f"{hold + 1}s"}
    if max_open_runs:
        assembly["max_open_runs"] = max_open_runs
    processors = {
        **({"memory_limiter": limiter} if limiter else {}),
        "trajeval": {"policy": policy, "assembly": assembly, **settings},
    }
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "127.0.0.1:0"}}}},
        "processors": processors,
        "exporters": {"prometheus": {"endpoint": "127.0.0.1:0"}},
        "service": {
            "pipelines": {
                "traces": {"receivers": ["otlp"], "processors": list(processors)},
                "metrics": {"receivers": ["trajeval"], "exporters": ["prometheus"]},
            }
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.yaml")
        path.write_text(json.dumps(config))
        with ServiceProcess(path, environment=build and _only_from(build)) as service:
            process, address = psutil.Process(service.process.pid), service.addresses["OTLP gRPC"]
            yield Contender(address, process, Path(folder), service.metrics_url, "trajectory_runs_total")


def _only_from(build):
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": str(build.resolve())}


@contextmanager
def collector(hold):
    port, metrics = programs.free_port(), programs.free_port()
    environment = {"OTLP": f"127.0.0.1:{port}", "HOLD": f"{hold}s", "METRICS_PORT": str(metrics)}
    command = [tools.collector_binary(HERE / "collector", optimised=True), "--config", HERE / "tail-sampling.yaml"]
    with tempfile.TemporaryDirectory() as folder, programs.Program(Path(folder), port, command, environment) as peer:
        decided = "otelcol_processor_tail_sampling_global_count_traces_sampled"
        url = f"http://127.0.0.1:{metrics}/metrics"
        yield Contender(peer.address, psutil.Process(peer.process.pid), Path(folder), url, decided)
