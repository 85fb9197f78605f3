"""Checks and judges the paths that AI agents take, from their OpenTelemetry traces."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Decision", "Guard", "GuardedRun", "InputError", "Result", "Trajectory", "Verdict", "evaluate", "load"]

if TYPE_CHECKING:
    from otel_trajeval.api import Result, evaluate, load
    from otel_trajeval.guard import Decision, Guard, GuardedRun
    from otel_trajeval.model import InputError, Trajectory, Verdict
else:

    def __getattr__(name):
        """On first use, because pytest imports this package at every start."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        homes = dict.fromkeys(("Decision", "Guard", "GuardedRun"), "guard")
        homes |= dict.fromkeys(("Result", "evaluate", "load"), "api")
        return getattr(import_module(f"{__name__}.{homes.get(name, 'model')}"), name)

    def __dir__():
        return [*globals(), *__all__]
