"""The page around the views: its script, its style, and the content security policy that allows only those."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import msgspec

from otel_trajeval import __version__

_VIEWS = ("overview", "list", "timeline", "run", "conversation", "tools", "graph")


class Page(NamedTuple):
    html: str
    policy: str  # its content security policy


def console_page(auth: dict[str, str] | None) -> Page:
    """`auth` has the header and the scheme in which the page is to send a token."""
    return page(("scope", "trend", "changes", "marks", "api"), "'self'", {"auth": auth}, title="Console")


def page(scripts: Iterable[str], may_connect_to: str, index: object, **fields: Any) -> Page:
    script = "\n".join(_asset(f"{name}.js") for name in ("elements", "address", *scripts, *_VIEWS, "app"))
    style = _asset("style.css")
    policy = (
        f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        f"connect-src {may_connect_to}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # With no `<`, nothing in the data can end its element.
    fields["index"] = msgspec.json.encode(index).decode().replace("<", "\\u003c")
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return Page(template.render(version=__version__, script=script, style=style, policy=policy, **fields), policy)


def _asset(name: str) -> str:
    return (files("otel_trajeval.report") / "assets" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
