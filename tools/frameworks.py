"""Fails if installing trajeval would change an agent framework's version: python -m tools.frameworks [PACKAGE...]"""

import re
import subprocess
import sys

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools.lower_bounds import requirements

FRAMEWORKS = ["google-adk", "pydantic-ai", "strands-agents", "crewai"]


def version_of(framework, beside=()):
    """The version that it resolves to. Nothing is installed."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-annotate", "-"]
    done = subprocess.run(command, input="\n".join([framework, *beside]), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{framework} does not resolve {'beside trajeval' if beside else 'alone'}:\n{done.stderr}")
    versions = dict(re.findall(r"^([\w.-]+)==(\S+)", done.stdout, re.MULTILINE))
    return versions[canonicalize_name(Requirement(framework).name)]


def main(frameworks):
    changed = []
    for framework in frameworks:
        alone, together = version_of(framework), version_of(framework, requirements())
        print(f"{framework}: {alone} alone, {together} beside trajeval")
        if alone != together:
            changed.append(framework)
    if changed:
        raise SystemExit(f"trajeval's requirements change the version of {', '.join(changed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or FRAMEWORKS)
