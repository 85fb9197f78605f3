"""One check a file, named as the file is.

A check's docstring is its entry in `docs/checks.md`: what it finds, then `Cannot see:`.
"""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points

from otel_trajeval.checks.check import Check
from otel_trajeval.model import InputError

ENTRY_POINT_GROUP = "otel_trajeval.checks"


@cache
def built_in_checks() -> dict[str, Check]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return {name: getattr(importlib.import_module(f"{__name__}.{name}"), name) for name in names}


@cache
def all_checks() -> dict[str, Check]:
    """With those that installed packages offer. Raises `InputError`: a check that is silently absent passes all."""
    checks = dict(built_in_checks())
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found = entry.load()
        except Exception as error:
            raise InputError(f"cannot load the check {entry.value}: {error!r}") from None
        if not isinstance(found, Check):
            raise InputError(f"{entry.value} is not a check; decorate it with otel_trajeval.checks.check")
        if checks.setdefault(found.name, found) is not found:
            raise InputError(f"{entry.value}: another check is already named {found.name}")
    return checks
