"""`examples/support_desk`, a real Pydantic AI agent, and the workflow that the manual gives for it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services import tools
from tests.services.plugin import needing_tools

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "support_desk"
pytestmark = pytest.mark.slow


@pytest.mark.timeout(300)
def test_the_round_stops_the_worse_release_and_lets_the_refactors_through():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["sh", EXAMPLE / "round.sh"], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert re.findall(r"^exit status (\d)", done.stdout, re.M) == list("000100"), done.stdout + done.stderr
    worse = done.stdout.split("$ trajeval")[4]
    assert re.search(r'\+ +\d+  orders_agent: cancel_order\(order_id="45678"\)', worse)
    assert re.search(r"called send_email at step \d+, but argument 'to' is", worse)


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
