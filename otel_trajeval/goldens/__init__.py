"""Reference runs: loading them, and pairing a run with one."""

from otel_trajeval.goldens.files import load_goldens
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.library import Library

__all__ = ["Golden", "Library", "load_goldens"]
