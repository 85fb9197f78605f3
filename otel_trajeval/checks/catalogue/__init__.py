"""One check a file, named as the file is."""

import importlib
import pkgutil
from functools import cache

from otel_trajeval.checks.check import Check


@cache
def all_checks() -> dict[str, Check]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return {name: getattr(importlib.import_module(f"{__name__}.{name}"), name) for name in names}
