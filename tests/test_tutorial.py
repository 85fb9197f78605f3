"""Follows docs/tutorial.md against a real service, and expects the output that the page shows."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from otel_trajeval.demo.process import ServiceProcess
from tests.support.cli import trajeval
from tests.test_docs import ROOT, blocks

PAGE = "docs/tutorial.md"
AGENT = ROOT / "examples/tutorial/agent.py"
FREE_PORTS = {f"TRAJEVAL_{name}": "127.0.0.1:0" for name in ("GRPC", "HTTP", "PROMETHEUS", "CONSOLE")}


def without_ids_and_times(text):
    return re.sub(r"\d{4}-\d\d-\d\dT\S+|\b\d{8}\b", "", text)


@pytest.mark.slow
def test_the_tutorial_gives_the_output_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [shlex.split(line) for block in blocks(PAGE, "sh") for line in block.splitlines()]
    init, _, *steps = [line for line in lines if line[0] in ("trajeval", "python")]
    assert trajeval(*init[1:]).status == 0

    def stored(*options):
        return trajeval("runs", "--config", "trajeval.yaml", "--format", "json", *options).objects

    printed, sent = "", 0
    with ServiceProcess(tmp_path / "trajeval.yaml", environment={**FREE_PORTS, "TRAJEVAL_SETTLE": "1s"}) as service:
        environment = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{service.addresses['OTLP HTTP']}"}
        for program, *arguments in steps:
            if program == "trajeval":
                arguments = [stored("--status", "fail")[0]["trace_id"] if a == "TRACE_ID" else a for a in arguments]
                printed += trajeval(*arguments).output
                if arguments[0] == "compare":
                    (tmp_path / "policy.yaml").write_text(blocks(PAGE, "yaml")[0])
                    service.wait_for(lambda: " replaces " in service.log, "the new policy")
            else:
                printed += subprocess.check_output([sys.executable, AGENT, *arguments[1:]], env=environment, text=True)
                sent += int(arguments[-1]) if "--runs" in arguments else 1
                service.wait_for(lambda sent=sent: len(stored()) == sent, "the runs in history", timeout=60)
        assert service.total("trajectory_safety_failures_total") == 1
        assert len(stored("--status", "pass")) == sent - 1
    for shown in blocks(PAGE, "text"):
        assert without_ids_and_times(shown) in without_ids_and_times(printed)
