import logging
import time

_INTERVAL = 60


def log_at(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("otel_trajeval").setLevel(level)
    # aiohttp logs a traceback for each malformed request.
    logging.getLogger("aiohttp.server").disabled = level != "DEBUG"


class ThrottledLog:
    """Logs each kind of message at most once per minute. The metrics have the counts."""

    def __init__(self, name: str) -> None:
        self._log = logging.getLogger(name)
        self._logged_at: dict[tuple[str, str], float] = {}

    def warning(self, template: str, *args: object, about: str = "") -> None:
        now = time.monotonic()
        if now - self._logged_at.get((template, about), now - _INTERVAL) >= _INTERVAL:
            self._logged_at[template, about] = now
            self._log.warning(template, *args, exc_info=self._log.isEnabledFor(logging.DEBUG))


_outages = ThrottledLog("otel_trajeval.service.outages")


def report_outage(error: BaseException) -> None:
    """One line, however many parts run into it."""
    _outages.warning("%s; waiting for it", error, about=str(error))
