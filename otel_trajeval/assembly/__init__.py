"""When a run is over, and whether it is sampled."""

from otel_trajeval.assembly.assembler import Assembler, AssemblySettings, ClosedRun, OpenRun, Reason, Ref
from otel_trajeval.assembly.sampling import SamplingSettings

__all__ = ["Assembler", "AssemblySettings", "ClosedRun", "OpenRun", "Reason", "Ref", "SamplingSettings"]
