"""Compiles the modules that touch every span with mypyc. With no C compiler, the wheel is plain Python.

An editable install is never compiled, since its compiled modules would outlive an edit.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "otel_trajeval"
HOT = """
    assembly/assembler assembly/ids assembly/open_run assembly/shares checks/analysis/delegation
    checks/analysis/known_values checks/analysis/repeats checks/analysis/word_search checks/call checks/run
    checks/runner dialects/agent_names dialects/agents dialects/calls dialects/classifier dialects/clocks
    dialects/content dialects/conversation dialects/definitions dialects/ending dialects/evidence dialects/failures
    dialects/frameworks/framework dialects/frameworks/langchain dialects/frameworks/llama_index
    dialects/frameworks/scopes dialects/handoffs dialects/keys dialects/length_limits dialects/links dialects/messages
    dialects/model_calls dialects/nodes dialects/parts dialects/payloads dialects/quirks dialects/reader
    dialects/refusals dialects/replays dialects/requests dialects/retrievals dialects/steps dialects/timelines
    dialects/tool_calls dialects/tree dialects/unpaired dialects/unplaced dialects/unread dialects/usage dialects/values
    dialects/witnesses model/content model/memo otlp/allowance otlp/encoding otlp/fragments otlp/large_traces otlp/span
    otlp/tags otlp/values otlp/wire policy/globs redaction/arguments redaction/credentials
    redaction/labelled redaction/labels redaction/personal redaction/quotations redaction/redactor redaction/scanning
    redaction/shapes redaction/values
    history/calls history/rows service/checkers/checker service/pipeline/admission service/pipeline/collecting
    service/checkers/measuring telemetry/measurements telemetry/run_metrics
"""


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = tempfile.TemporaryDirectory()
        wanted = os.environ.get("TRAJEVAL_COMPILE", "auto")  # or `yes`, which makes a failure an error, or `no`
        if version == "editable" or wanted == "no":
            return
        folder = Path(self._scratch.name)
        shutil.copytree(Path(self.root, PACKAGE), folder / PACKAGE)
        if subprocess.run([sys.executable, __file__], cwd=folder, check=wanted == "yes").returncode:
            self.app.display_warning("trajeval could not be compiled, so it will take more CPU")
            return
        for path in (folder / PACKAGE).rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            build_data["force_include"][str(path)] = path.relative_to(folder).as_posix()
        build_data.update(infer_tag=True, pure_python=False)

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()


def compile_in_place():
    import msgspec
    from mypyc.build import mypycify
    from setuptools import setup

    paths = [f"{PACKAGE}/{name}.py" for name in HOT.split()]
    # Only msgspec's types matter here. mypyc would spend minutes on whatever else the installing environment holds.
    shutil.copytree(Path(msgspec.__file__).parent, "msgspec")
    flags = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    modules = mypycify([*flags, *paths], opt_level="2", debug_level="0", group_name=f"{PACKAGE}.compiled")
    for module in modules:
        # Without these no call is inlined, and each call into Python takes an extra jump.
        module.extra_compile_args = [*module.extra_compile_args, "-fvisibility=hidden", "-fno-plt"]
        module.extra_compile_args.append("-Wno-misleading-indentation")  # on a file this long, GCC spends minutes on it
    setup(ext_modules=modules, packages=[], script_args=["--quiet", "build_ext", "--inplace"])


if __name__ == "__main__":
    compile_in_place()
