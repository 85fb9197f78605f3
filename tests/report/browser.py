"""Real Chromium, with no way to reach anything but the page under test."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.services import tools
from tests.services.plugin import needing_tools

_QUIET = [
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
]
WIDE, NARROW = {"width": 1280, "height": 860}, {"width": 390, "height": 844}
# The text that is off the screen, or past the edge of a box that hides it with no ellipsis.
_CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((one) => {
  if (!one.checkVisibility() || one.closest("[aria-hidden], .clamped > *, .source > *")) return false;
  const { left, right, width } = one.getBoundingClientRect();
  const edge = one.parentElement.closest(".card, .decision")?.getBoundingClientRect().right ?? innerWidth;
  return width > 0 && (left < 0 || right > Math.min(edge, innerWidth) + 1);
}).map((one) => one.outerHTML.slice(0, 100))"""


def _is_a_refusal(text):
    """The page shows it, and the test looks for that."""
    return "the server responded with a status of" in text or "ERR_CONNECTION_REFUSED" in text


@contextmanager
def chromium():
    """While it is open, this thread cannot call `asyncio.run`."""
    with needing_tools():
        program = tools.program("chromium", "Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
        yield browser


class Tab:
    """`errors` has each script error, dialog, blocked content, and request to another address."""

    def __init__(self, browser, **options):
        self.page, self.errors, self.address = browser.new_page(viewport=WIDE, **options), [], None
        page, note = self.page, self.errors.append
        page.set_default_timeout(30_000)
        page.on("pageerror", note)
        page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: _is_a_refusal(message.text) or note(message.text))
        page.on("request", lambda request: request.url.startswith(self.address) or note(request.url))

    def open(self, address, view=""):
        """`address` is a report's path, or a console's address."""
        address = address if isinstance(address, str) else address.as_uri()
        if address != self.address:
            self.address = address
            self.page.goto(f"{address}#/{view}")
        else:
            self.page.evaluate(
                """view => {
                  document.querySelector("main").replaceChildren();
                  if (location.hash === view) dispatchEvent(new Event("hashchange"));
                  else location.hash = view;
                }""",
                f"#/{view}",
            )
        self.page.locator("main h1").first.wait_for()
        return self.page

    def cut_off_when_narrow(self):
        self.page.set_viewport_size(NARROW)
        found = self.page.evaluate(_CUT_OFF)
        self.page.set_viewport_size(WIDE)
        return found

    def assert_hostile_text_is_text(self):
        text = self.page.locator("main").text_content()
        assert "</script><img src=x onerror=alert(1)>" in text
        assert not set(text) & set("\x1b\x07\u202e")
        assert self.page.locator("img, main script, [onerror], a:not([href^='#/'])").count() == 0
