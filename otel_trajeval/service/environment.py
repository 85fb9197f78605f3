"""`${env:NAME:-default}`, as the Collector expands it."""

import logging
import os
import re
from typing import Any

from otel_trajeval.documents import Checker, Place, parse_yaml
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)


def expand(value: Any, checker: Checker, place: Place = ()) -> Any:
    if isinstance(value, dict):
        return {key: expand(item, checker, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, checker, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, str) or "$" not in value:
        return value

    def substitute(reference: re.Match[str]) -> str:
        if reference[1] is None:
            return "$"
        variable = _VARIABLE.fullmatch(reference[1])
        if variable is None:
            checker.report(place, "expected ${env:NAME} or ${env:NAME:-default}; write $$ for a plain $")
            return ""
        found = os.environ.get(variable[1], variable[2])
        if found is None:
            log.warning("%s", checker.document.problem(place, f"{variable[1]} is not set in the environment"))
        return found or ""

    text = _REFERENCE.sub(substitute, value)
    # Scalars stay text, and the setting's own type reads them: a password of digits keeps its zeros.
    if _REFERENCE.fullmatch(value) and text[:1] + text[-1:] in ("[]", "{}"):
        try:
            return parse_yaml(text.encode(), "")[0].data
        except InputError:
            return text
    return text
