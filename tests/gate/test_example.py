"""`examples/support_desk`, a real Pydantic AI agent, and the workflow that the manual gives for it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services import tools
from tests.services.plugin import needing_tools
from tests.support.cli import trajeval

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "support_desk"
pytestmark = pytest.mark.slow


def gate(planner, *options):
    command = shlex.join([sys.executable, str(EXAMPLE / "agent.py"), "--planner", planner])
    return trajeval("gate", "--suite", EXAMPLE / "suite.yaml", "--run", command, *options)


def test_the_gate_passes_the_agent_and_fails_its_worse_variant(tmp_path):
    assert gate("careful", "--save", tmp_path / "baseline.json").status == 0
    done = gate("wasteful", "--baseline", tmp_path / "baseline.json")
    assert done.status == 1
    assert "golden_path fell 50 points" in done.output
    assert re.search(r"task success +100.0% +100.0%", done.output)


def test_its_own_tests_pass():
    done = subprocess.run([sys.executable, "-m", "pytest", "-pno:cacheprovider"], cwd=EXAMPLE, capture_output=True)
    assert b"2 passed" in done.stdout


def test_the_workflow_in_the_manual_passes_actionlint():
    with needing_tools():
        actionlint = tools.program("actionlint", "actionlint")
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/gate.md").read_text(), re.S | re.M)
    [workflow] = [block for block in blocks if "runs-on" in block]
    done = subprocess.run([actionlint, "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
