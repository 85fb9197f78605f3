"""What the image holds, laid out in a folder and moved to loopback."""

import re
import shutil
from pathlib import Path

from tests.support.fleet import Member

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.M)


def start(folder, config, command="serve", policy=None, queue="", **environment):
    """`queue` is more keys for the Kafka queue."""
    (folder / "goldens").mkdir(parents=True)
    (folder / "policy").mkdir()
    shutil.copy(policy or DEPLOY / "kubernetes/policy.yaml", folder / "policy/policy.yaml")
    text = re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", (DEPLOY / "trajeval" / config).read_text())
    text = text.replace("/var/lib/trajeval", str(folder)).replace("kafka: {", f"kafka: {{{queue}")
    (folder / config).write_text(text.replace("    goldens:", "    assembly: {settle: 0s}\n    goldens:"))
    return Member(folder / config, command, {"TRAJEVAL_TRACE_BACKEND": "127.0.0.1:1", **environment})
