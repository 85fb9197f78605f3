import logging
from collections.abc import Iterator
from typing import Any, Literal

from otel_trajeval.exporters.exporter import PushSettings, Signal, parse_request

log = logging.getLogger(__name__)


class DebugSettings(PushSettings, frozen=True):
    verbosity: Literal["basic", "normal", "detailed"] = "normal"

    def build(self) -> "DebugExporter":
        return DebugExporter(self)


class DebugExporter:
    """Logs a count for each request (`basic`), a line for each item (`normal`), or everything."""

    def __init__(self, settings: DebugSettings) -> None:
        self._verbosity = settings.verbosity

    async def send(self, signal: Signal, request: bytes) -> int:
        items = list(_items(signal, parse_request(signal, request)))
        if self._verbosity == "basic":
            log.info("%s: %d items", signal, len(items))
            return 0
        for item in items:
            log.info("%s", item if self._verbosity == "detailed" else _describe(signal, item))
        return 0

    async def close(self) -> None:
        pass


def _items(signal: Signal, request: Any) -> Iterator[Any]:
    noun = "spans" if signal == "traces" else signal
    for resource in getattr(request, f"resource_{noun}"):
        for scope in getattr(resource, f"scope_{noun}"):
            yield from getattr(scope, "log_records" if signal == "logs" else noun)


def _describe(signal: Signal, item: Any) -> str:
    if signal == "traces":
        return f"span {item.name!r} trace={item.trace_id.hex()}"
    if signal == "metrics":
        return f"metric {item.name}: {len(getattr(item, item.WhichOneof('data')).data_points)} series"
    fields = {pair.key.removeprefix("gen_ai.evaluation."): pair.value for pair in item.attributes}
    result = fields["score.label"].string_value if "score.label" in fields else None
    if "score.value" in fields:
        result = f"{fields['score.value'].double_value:g}"
    why = fields["explanation"].string_value if "explanation" in fields else ""
    return f"{fields['name'].string_value}={result or 'error'} trace={item.trace_id.hex()} {why!r}"
