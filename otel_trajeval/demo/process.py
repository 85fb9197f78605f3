"""The real service as a child process."""

import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, TypeVar

from prometheus_client.parser import text_string_to_metric_families

from otel_trajeval.model import InputError

T = TypeVar("T")

_LISTENING = re.compile(r"INFO (.+) on (\S+:\d+)$", re.MULTILINE)
_START_TIMEOUT = 180  # generous, for a busy machine: a service that fails is noticed at once


class ServiceProcess:
    """With port 0 in its configuration it takes free ports, and `addresses` says which."""

    def __init__(self, config: Path, command: str = "serve", environment: Mapping[str, str] | None = None) -> None:
        self._log = config.with_suffix(".log")
        arguments = [sys.executable, "-m", "otel_trajeval", command, "--config", str(config)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                arguments, stdout=log, stderr=log, env={**os.environ, **(environment or {})}
            )
        try:
            self.wait_for(lambda: "INFO ready" in self.log, "the service to start", _START_TIMEOUT)
        except BaseException:
            self.kill()
            raise
        self.addresses: dict[str, str] = dict(_LISTENING.findall(self.log))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def metrics_url(self) -> str:
        return f"http://{self.addresses['Prometheus metrics']}/metrics"

    def scrape(self, accept: str = "text/plain") -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.metrics_url, headers={"Accept": accept}), timeout=30) as response:
            return str(response.read(), "utf-8")

    def total(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        samples = (sample for family in text_string_to_metric_families(self.scrape()) for sample in family.samples)
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_for(self, condition: Callable[[], T], what: str, timeout: float = 30) -> T:
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise InputError(f"gave up waiting for {what}. The service said:", *self.log.splitlines()[-20:])
            time.sleep(0.05)
        return result

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
