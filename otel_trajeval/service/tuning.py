import atexit
import ctypes
import gc
import platform
import sys
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def build_name() -> str:
    """For people, since the plain build takes about twice the CPU."""
    is_compiled = any(Path(__file__).parents[1].glob("compiled__mypyc.*"))
    return "compiled" if is_compiled else "not compiled"


def collect_rarely() -> None:
    """Imports and evaluation make many objects and few cycles, so frequent collections only cost."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)


def tune_interpreter(map_from: int = 16 << 20) -> None:
    """An allocation of `map_from` bytes or more goes back to the system as soon as it is freed."""
    collect_rarely()
    gc.freeze()
    # A request that waits for the evaluating thread's turn to end is acknowledged that much later.
    sys.setswitchinterval(0.002)
    if platform.libc_ver()[0] == "glibc":
        # By default each large request is mapped afresh, and every page of it faulted in, in each thread's own heap.
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in {_M_MMAP_THRESHOLD: map_from, _M_TRIM_THRESHOLD: 64 << 20, _M_ARENA_MAX: 1}.items():
            mallopt(parameter, value)


def release_memory() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
