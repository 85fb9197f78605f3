"""The memory that one run takes to be read, checked, redacted and queued, for runs at the limits of size."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.large_runs import CUT, WHOLE, store


def main() -> None:
    """Arguments choose the runs by a part of their names."""
    print("| run | size | peak above idle | CPU | cut |\n|---|---|---|---|---|")
    for shape in WHOLE | CUT:
        if all(part not in shape for part in sys.argv[1:] or [""]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run")
            store(shape, path)
            found = json.loads(subprocess.check_output([sys.executable, "-m", "tests.support.large_runs", path]))
            cut = "yes" if "too_large" in found["gaps"] else "no"
            size = path.stat().st_size >> 20
            print(f"| {shape} | {size} MiB | {found['mib']} MiB | {found['cpu_seconds']} s | {cut} |", flush=True)


if __name__ == "__main__":
    main()
