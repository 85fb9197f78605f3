import logging
import time

_EVERY = 60


class QuietLog:
    """Says each kind of thing at most once a minute: the metrics have the counts."""

    def __init__(self, name: str) -> None:
        self._log = logging.getLogger(name)
        self._said: dict[tuple[str, str], float] = {}

    def warning(self, template: str, *args: object, about: str = "") -> None:
        now = time.monotonic()
        if now - self._said.get((template, about), now - _EVERY) >= _EVERY:
            self._said[template, about] = now
            self._log.warning(template, *args, exc_info=self._log.isEnabledFor(logging.DEBUG))


_outages = QuietLog("otel_trajeval.service.outages")


def report_outage(error: BaseException) -> None:
    """One line, however many parts run into it."""
    _outages.warning("%s; waiting for it", error, about=str(error))
