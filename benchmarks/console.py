"""How long each view of the console takes over a million runs.

Each time is of one HTTP request to `trajeval console`, over a period that holds the whole week however long the
benchmark takes. The console keeps no answers.
"""

import argparse
import json
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

import psutil

from benchmarks import bank
from benchmarks.figures import Figures
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.history import History, HistorySettings

CONFIG = {
    "processors": {"trajeval": {"policy": "policy.yaml", "history": {"location": "history"}}},
    "extensions": {"console": {"endpoint": "127.0.0.1:0"}},
}


def prepare(folder, count):
    (folder / "policy.yaml").write_text(bank.POLICY)
    (folder / "config.yaml").write_text(json.dumps(CONFIG))
    bank.write_week(History(HistorySettings.in_folder(folder / "history")), folder / "policy.yaml", count)


def measure(config, count):
    opener, figures = urllib.request.build_opener(urllib.request.ProxyHandler({})), Figures()
    with ServiceProcess(config, "console") as console:

        def cpu():
            return sum(sum(child.cpu_times()[:2]) for child in psutil.Process(console.process.pid).children())

        def ask(label, view, **query):
            began, spent, query = time.perf_counter(), cpu(), urllib.parse.urlencode({"period": "8d", **query})
            with opener.open(f"{console.addresses['Console']}/api/{view}?{query}") as response:
                answer = json.load(response)
            figures.add(f"{label}, seconds", time.perf_counter() - began)
            figures.add(f"{label}, CPU-seconds", cpu() - spent)
            return answer

        ask("starting the query process", "noticed")
        for _ in range(3):
            overview = ask("overview", "overview")
            if overview["totals"]["runs"] != count:
                raise SystemExit(f"the overview counted {overview['totals']['runs']:,} runs of {count:,}")
            group = overview["groups"][0]
            key = json.dumps([group[name] for name in ("check", "level", "agent", "tool")])
            ask("overview of a tenant", "overview", tenant=bank.TENANTS[1])
            ask("runs", "runs")
            if ask("runs with a finding", "runs", group=key)["matching"] != group["runs"]:
                raise SystemExit("the list and the overview disagree")
            ask("runs of an edge", "runs", edge=json.dumps(["tool_call", "help_agent", "issue_refund"]))
            ask("search", "runs", q="refund")
            ask("tools", "tools")
            ask("call graph", "edges")
            if not ask("changes", "comparison")["comparison"]["changes"]:
                raise SystemExit("the bad release was not found")
            ask("changes of a tenant", "comparison", tenant=bank.TENANTS[1])
            run = ask("a run", "run", id=group["examples"][0]["id"])
            ask("a conversation", "conversation", id=run["conversation"])
            ask("marks", "marks")
            ask("the scope's menus", "scopes")
            ask("the list's menus", "choices")
        (child,) = psutil.Process(console.process.pid).children()
        status = Path(f"/proc/{child.pid}/status").read_text()
        figures.add("peak memory of the query process, MiB", int(status.partition("VmHWM:")[2].split()[0]) / 1024)
        console.stop()
    figures.show()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name), count)
        measure(Path(name, "config.yaml"), count)


if __name__ == "__main__":
    main()
