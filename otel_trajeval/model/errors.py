class InputError(Exception):
    """Something that a user supplied is wrong. Each problem is a line that names the place and the cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In a clone of trajeval, run: pip install ".[{extra}]"')
