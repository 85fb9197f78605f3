"""Draws the report of a bad release, for the manual. With a folder as its argument, it draws every view there."""

import sys
import tempfile
from pathlib import Path

from tests.report.browser import showing
from tests.support.releases import Desk

PICTURE = Path(__file__).parent.parent / "docs" / "report.png"


def bad_release(folder):
    desk, limits = Desk(), dict.fromkeys(("golden_path", "redundant_call", "task_success"), 0.02)
    project = desk.project(folder, thresholds={"max_regression": limits}, confidence=0.95)
    before = desk.runs("1.4", astray=83, wasteful=36, wrong=60)
    after = desk.runs("1.5", astray=218, wasteful=111, wrong=60, unsafe=2, prompt=1450, seed=1)
    project.compare(before, after, "--html", folder / "report.html")
    return folder / "report.html"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report = bad_release(Path(scratch))
        with showing(report) as page:
            page.screenshot(path=PICTURE)
        for scheme in ("light", "dark") * (len(sys.argv) > 1):
            with showing(report, color_scheme=scheme) as page:
                for view in ("", "runs", "run/15", "run/3", "graph"):
                    page.evaluate("view => location.hash = `#/${view}`", view)
                    page.wait_for_timeout(300)
                    page.screenshot(
                        path=Path(sys.argv[1], f"{scheme}-{view.replace('/', '')}.png"), full_page=view != "runs"
                    )
