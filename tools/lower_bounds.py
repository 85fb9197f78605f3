"""Prints pip constraints that pin each dependency to its lower bound: python -m tools.lower_bounds"""

import re
import tomllib
from pathlib import Path


def requirements():
    """What a user can install: the dependencies and every extra."""
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    extras = [
        each
        for name, listed in project["optional-dependencies"].items()
        if name not in ("dev", "all")
        for each in listed
    ]
    return project["dependencies"] + extras


def lower_bounds():
    for requirement in requirements():
        bounded = re.match(r"([\w.-]+)>=([\w.]+)", requirement)
        if not bounded:
            raise SystemExit(f"{requirement} has no lower bound")
        yield f"{bounded[1]}=={bounded[2]}"


if __name__ == "__main__":
    print(*lower_bounds(), sep="\n")
