"""Installs outside the checkout, as users do."""

import json
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.console.client import fetch
from tests.deploy.image import ROOT

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

UV = Path(sys.executable).with_name("uv")


def install(folder, what, **environment):
    """Returns the command."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    command = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt", what]
    subprocess.run(command, check=True, env=os.environ | environment)
    return folder / "venv/bin/trajeval"


def assert_the_demo_and_the_console_run(trajeval, folder):
    with subprocess.Popen([trajeval, "demo", "--console"], cwd=folder, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while not (found := re.search(r"console is at (\S+)/#", printed)):
                printed += (line := demo.stdout.readline())
                assert line, printed
            assert "unauthorised_tool" in printed
            assert "<script" in fetch(found[1], "/").text
            assert json.loads(fetch(found[1], "/api/overview?period=30d").text)["totals"]["unsafe"]
        finally:
            demo.terminate()
    assert demo.returncode == 0


def test_the_wheel_built_from_the_sdist(tmp_path):
    subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path], cwd=ROOT, check=True)
    [wheel], [sdist] = tmp_path.glob("*.whl"), tmp_path.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as built, tarfile.open(sdist) as source:
        assert "otel_trajeval/py.typed" in built.namelist()
        assert any(name.endswith(".so") for name in built.namelist())
        assert any(name.endswith("otel_trajeval/py.typed") for name in source.getnames())
    trajeval = install(tmp_path, wheel)
    assert_the_demo_and_the_console_run(trajeval, tmp_path)
    worker = subprocess.run(
        [trajeval, "worker", "--config", ROOT / "config/scaled.yaml"], capture_output=True, text=True
    )
    assert (worker.returncode, "[kafka]" in worker.stderr) == (2, True)


def test_a_git_url_with_no_compiler(tmp_path):
    trajeval = install(tmp_path, f"git+{ROOT.as_uri()}", CC="false")
    assert not list(tmp_path.glob("venv/lib/*/site-packages/otel_trajeval/**/*.so"))
    assert_the_demo_and_the_console_run(trajeval, tmp_path)
