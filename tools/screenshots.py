"""Draws the report of a bad release and the console, for the manual.

With a folder as its argument, it also draws every view of the console there: wide and narrow, light and dark.
"""

import itertools
import sys
import tempfile
from pathlib import Path

from benchmarks.console import prepare
from otel_trajeval.demo.process import ServiceProcess
from tests.report.browser import NARROW, WIDE, Tab, chromium
from tests.support.releases import Desk

DOCS = Path(__file__).parent.parent / "docs"


def bad_release(folder):
    desk, limits = Desk(), dict.fromkeys(("golden_path", "redundant_call", "task_success"), 0.02)
    project = desk.project(folder, thresholds={"max_regression": limits}, confidence=0.95)
    before = desk.runs("1.4", astray=83, wasteful=36, wrong=60)
    after = desk.runs("1.5", astray=218, wasteful=111, wrong=60, unsafe=2, prompt=1450, seed=1)
    project.compare(before, after, "--html", folder / "report.html")
    return folder / "report.html"


def draw_every_view(tab, address, folder):
    run = tab.open(address, "?period=7d").locator(".examples a").first.get_attribute("href")[2:]
    views = {name or "overview": f"{name}?period=7d" for name in ("", "runs", "tools", "graph", "changes", "marks")}
    for size, scheme in itertools.product((WIDE, NARROW), ("light", "dark")):
        tab.page.set_viewport_size(size)
        tab.page.emulate_media(color_scheme=scheme)
        for name, view in (views | {"run": run}).items():
            path = folder / f"{name}-{size['width']}-{scheme}.png"
            tab.open(address, view).screenshot(path=path, full_page=name != "runs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        report = bad_release(scratch / "release")
        prepare(scratch, 200_000)
        with ServiceProcess(scratch / "config.yaml", "console") as console, chromium() as browser:
            tab, address = Tab(browser), f"{console.addresses['Console']}/"
            tab.open(report).screenshot(path=DOCS / "report.png")
            tab.page.set_viewport_size(WIDE | {"height": 960})
            tab.open(address, "?period=7d").screenshot(path=DOCS / "console.png")
            if len(sys.argv) > 1:
                draw_every_view(tab, address, Path(sys.argv[1]))
            console.stop()
