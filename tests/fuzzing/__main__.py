"""`python -m tests.fuzzing TARGET [libFuzzer's arguments]`. Add the bytes of a find to `test_targets.py`."""

import logging
import sys

import atheris

with atheris.instrument_imports(include=["otel_trajeval"]):
    from tests.fuzzing.targets import TARGETS

logging.disable()
atheris.Setup([sys.argv[0], "-max_len=300", "-len_control=0", "-timeout=10", *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
