import shlex
import sys


class InputError(Exception):
    """Something that a user supplied is wrong. Each problem is a line that names the place and the cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def missing_extra(extra: str, purpose: str) -> InputError:
    """This interpreter's pip finds trajeval installed, however it got there, and adds only the extra's libraries."""
    command = f'{shlex.quote(sys.executable)} -m pip install "otel-trajeval[{extra}]"'
    return InputError(f'{purpose} needs the "{extra}" extra. Run: {command}')
