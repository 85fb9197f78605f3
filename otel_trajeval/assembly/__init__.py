"""When a run is over, and whether it is sampled."""

from otel_trajeval.assembly.assembler import Assembler, Reason
from otel_trajeval.assembly.closed import Basis, ClosedRun, Ref
from otel_trajeval.assembly.joining import Joiner
from otel_trajeval.assembly.open_run import Extent, OpenRun
from otel_trajeval.assembly.sampling import SamplingSettings
from otel_trajeval.assembly.settings import AssemblySettings

__all__ = [
    "Assembler",
    "AssemblySettings",
    "Basis",
    "ClosedRun",
    "Extent",
    "Joiner",
    "OpenRun",
    "Reason",
    "Ref",
    "SamplingSettings",
]
