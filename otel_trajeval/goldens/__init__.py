"""Reference runs: loading them, and pairing a run with one."""

from otel_trajeval.goldens.golden import Golden, signatures
from otel_trajeval.goldens.library import Library, load_goldens

__all__ = ["Golden", "Library", "load_goldens", "signatures"]
