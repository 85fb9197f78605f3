"""The examples of docs/guard.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/guard.md").read_text()


def snippet(title, language="python"):
    """The first one under that heading."""
    return re.search(rf"^#+ {title}\n.*?^```{language}\n(.*?)^```", PAGE, re.S | re.M)[1]


POLICY = snippet("The guard", "yaml")
