"""Real Chromium, with no way to reach a network."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.services import tools
from tests.services.plugin import needing_tools

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def showing(path, **options):
    """It fails on any script error, dialog, blocked content or request that the page causes."""
    with needing_tools():
        program = tools.program("chromium", "Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
        page, errors = browser.new_page(offline=True, viewport={"width": 1280, "height": 860}, **options), []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or errors.append(request.url))
        page.goto(path.as_uri())
        page.locator("h1").wait_for()
        yield page
        assert errors == []
