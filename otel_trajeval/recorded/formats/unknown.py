"""Says what a file holds that is in none of the formats."""

from typing import Any

from otel_trajeval.goldens.formats import adk, cases
from otel_trajeval.model.content import printable

_MAGIC = {
    b"PAR1": "a Parquet file",
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\x28\xb5\x2f\xfd": "data compressed with zstd",
    b"<": "HTML or XML",
}


def describe_bytes(head: bytes) -> str | None:
    return next((name for magic, name in _MAGIC.items() if head.lstrip().startswith(magic)), None)


def describe(data: Any) -> str:
    if isinstance(data, str):
        return f"text that begins {_short(data.strip().partition(chr(10))[0])!r}"
    if adk.recognises(data):
        return "an ADK eval set, which belongs under --goldens"
    if cases.recognises(data) and data.keys() & {"test_cases", "expected_tools", "expected_trajectory"}:
        return "test cases, which belong under --goldens"
    if not isinstance(data, dict):
        return "a list" if isinstance(data, list) else f"the value {_short(str(data))}"
    if error := data.get("error") or data.get("errors") or data.get("detail"):
        return f"an error reply, {_short(str(error), 160)}"
    if list(data) == ["message"]:
        return f"a reply that says only {_short(str(data['message']), 160)!r}"
    return f"an object with the keys {_short(', '.join(map(str, data)))}"


def _short(text: str, width: int = 80) -> str:
    return printable(text if len(text) <= width else f"{text[: width - 1]}…")
