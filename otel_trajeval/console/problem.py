"""Why a request has no answer."""


class Problem(Exception):
    """The page shows it in place of the view, so `message` says what to do."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status, self.title, self.message = status, title, message


def bad_link(cause: str) -> Problem:
    return Problem(400, "This link cannot be used", f"{cause}. Correct the address, or start from the overview.")
