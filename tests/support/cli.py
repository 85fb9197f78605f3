import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from otel_trajeval.cli import main


@dataclass
class Done:
    status: int
    output: str
    errors: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1]]


def trajeval(*arguments, stdin=b""):
    """Runs the command's entry point in this process."""
    output, errors = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["trajeval", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        mock.patch("logging.basicConfig"),
        redirect_stdout(output),
        redirect_stderr(errors),
    ):
        try:
            main()
        except SystemExit as exit_:
            return Done(exit_.code, output.buffer.getvalue().decode(), errors.getvalue())
