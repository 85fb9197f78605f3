"""Where the service's CPU goes with no policy. Needs Linux's perf, and a Python that has its symbols."""

import re
import signal
import subprocess
from collections import Counter

from benchmarks.contenders import trajeval
from benchmarks.load import HOLD
from benchmarks.sending import send, wait_until_finished
from benchmarks.traffic import requests

# A sample goes to the first of these that its stack matches.
COSTS = {
    "Passing the interpreter between threads": r"\b(take|drop)_gil\b",
    "Redaction": "CPyDef_redactor___",
    "Making history's rows": "CPyDef_rows___",
    "Writing history as Parquet": "duckdb",
    "Metrics": "CPyDef_(run_metrics|measurements)___",
    "Reading spans as a run": "CPyDef_reader___read_run",
    "Checks": "CPyDef_runner___CheckRunner___apply",
    "Splitting requests by trace": "CPyDef_fragments___split",
    "Finding each span's fields": "CPyDef_span___decode_spans",
    "Tracking open runs": "CPyDef_assembler___",
    "Compression": "cramjam",
    "SQLite": "sqlite3",
    "Writing, syncing and reading the journal": "_io_FileIO_write|os_fsync|os_pread",
    "gRPC's native code": "cygrpc",
    "Freeing a run's objects": "_dealloc",
    "Other Python": "",
}


def main():
    payloads, runs, _ = requests(250)
    with trajeval(HOLD) as service:
        data = service.folder / "perf.data"
        record = ["perf", "record", "--quiet", "--freq=499", "--call-graph=dwarf", f"--pid={service.process.pid}"]
        with subprocess.Popen([*record, "--output", data]) as perf:
            send(service.address, payloads)
            wait_until_finished(service, runs)
            perf.send_signal(signal.SIGINT)
        script = ["perf", "script", "--no-inline", "--fields=ip,sym,dso", "--input", data]
        stacks = subprocess.run(script, capture_output=True, text=True, check=True).stdout.strip().split("\n\n")
    costs = Counter(next(name for name, frame in COSTS.items() if re.search(frame, stack)) for stack in stacks)
    for name, samples in costs.most_common():
        print(f"{samples / len(stacks):4.0%}  {name}")


if __name__ == "__main__":
    main()
