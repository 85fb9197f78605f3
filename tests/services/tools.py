"""Fetches Kafka and builds the Collector, once, into the user's cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

_HERE = Path(__file__).parent
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trajeval"


class MissingTool(Exception):
    pass


def program(name, package):
    if path := shutil.which(name):
        return path
    raise MissingTool(f"{name} is not on PATH: install {package}")


def kafka_class_path():
    def fetch(folder):
        _run([program("mvn", "Maven"), "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=libs"], folder)

    return f"{_cached(_HERE / 'kafka', fetch)}/libs/*"


def collector_binary(components=_HERE / "collector", *, optimised=False):
    def build(folder):
        # Unoptimised, it compiles in about half the time.
        flags = ["-mod=mod", *([] if optimised else ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"])]
        _run([program("go", "Go 1.26 or later"), "build", *flags, "-o", "otelcol", "."], folder, CGO_ENABLED="0")

    return _cached(components, build, _HERE / "main.go") / "otelcol"


def _cached(source, make, *shared):
    """A copy of the folder, and of the shared files, in which `make` has run."""
    sources = [*sorted(source.iterdir()), *shared]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = _CACHE / f"{source.name}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            for path in sources:
                shutil.copy(path, folder)
            make(folder)
            (folder / "done").touch()
    return folder


def _run(command, folder, **environment):
    result = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        raise MissingTool(f"{Path(command[0]).name} failed:\n{(result.stdout + result.stderr)[-2000:]}")
