"""`${env:NAME:-default}` and `${file:PATH}`, as the Collector expands them."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from otel_trajeval.documents import Checker, Document, Place, parse_yaml, read_text
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)


class ExpandingChecker(Checker):
    """What was expanded may be a secret, so a mistake in it is reported by where it came from."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._origins: dict[Place, tuple[str, str]] = {}

    def report(self, place: Place, message: str) -> None:
        if place in self._origins:
            text, origin = self._origins[place]
            for quoted in (repr(text), repr(text)[:60]):
                message = message.replace(quoted, f"the value of {origin}", 1)
        super().report(place, message)

    def expand(self, value: Any, place: Place = ()) -> Any:
        if isinstance(value, dict):
            return {key: self.expand(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or "$" not in value:
            return value

        text = _REFERENCE.sub(lambda found: "$" if found[1] is None else self._look_up(found[1], place), value)
        if names := [f"${{{name.partition(':-')[0]}}}" for name in _REFERENCE.findall(value) if name]:
            self._origins[place] = text, " and ".join(names)
        # Scalars stay text, and the setting's own type reads them: a password of digits keeps its zeros.
        if _REFERENCE.fullmatch(value) and text[:1] + text[-1:] in ("[]", "{}"):
            try:
                return parse_yaml(text.encode(), "")[0].data
            except InputError:
                return text
        return text

    def _look_up(self, reference: str, place: Place) -> str:
        if reference.startswith("file:"):
            path = Path(self.document.source).parent / Path(reference.removeprefix("file:")).expanduser()
            try:
                return read_text(path).strip()
            except InputError as error:
                self.report(place, str(error))
                return ""
        variable = _VARIABLE.fullmatch(reference)
        if variable is None:
            self.report(place, "expected ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; write $$ for a plain $")
            return ""
        found = os.environ.get(variable[1], variable[2])
        if found is None:
            log.warning("%s", self.document.problem(place, f"{variable[1]} is not set in the environment"))
        return found or ""
