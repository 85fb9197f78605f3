"""Compares results by what they say, leaving out what differs each time that anything is asked."""

import re
from typing import Final

from otel_trajeval.checks.call import Call
from otel_trajeval.model import Gap, Trajectory
from otel_trajeval.model.content import as_text, is_mask

# A field about the request and not about its subject, with its value.
_LABELLED: Final = (
    r"(?:(?:req(?:uest)?|trace|span|correlation|call|response|invocation)[-_ ]?(?:id|no|number|count)|nonce|attempts?"
    r"|retry|retries|timestamp|ts|took|elapsed|latency|duration|uptime|(?:rate[-_ ]?limit)[\w-]{0,12}"
    r"|[a-z_]{1,24}(?:_ms|_secs?|_seconds|_time|(?-i:Ms|Time)))"
    r"""(?:[\\"']{0,2} ?[:=][ \\"'#]{0,4}[\w.:+/-]{1,80}| #?[a-z_-]{0,8}\d[\w.-]{0,80})|req[-_][a-z]{0,40}\d\w{0,80}"""
)
_TIME: Final = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
    r"|1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d{1,9})?\b"
    r"|(?:\d{1,9}(?:\.\d{1,18})? ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|[hm](?= ?\d))(?![a-z]))+"
)
_RANDOM: Final = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?:0x)?(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{8,64}\b"
    r"|(?=(?:[a-z]{0,20}\d{1,20}[a-z]){2})[a-z0-9]{16,64}\b"
)
# A time that says how far the work has come is progress.
_COUNTDOWN: Final = (
    r"(?!rate)(?:[a-z]{1,12}_?)?(?:remaining|(?<![a-z])(?:eta|left))(?:_?(?:ms|secs?|seconds|time))?"
    rf"""[\\"':= ]{{1,6}}(?:{_TIME}|\d)|(?:{_TIME}) (?:left|remaining|to go|of)\b"""
)
# A list of text blocks is an envelope, and lists nothing.
_BRACKET: Final = r"""\[(?=\s{0,40}[{"'])(?!\s{0,40}\{\s{0,40}["']type["']: ?["']text)|\]"""
_NOISE: Final = re.compile(
    rf"(?P<bracket>{_BRACKET})|(?<![a-z0-9])(?=[a-z0-9])"
    rf"(?:(?P<countdown>{_COUNTDOWN})|{_LABELLED}|{_TIME}|(?P<id>{_RANDOM}))",
    re.IGNORECASE,
)
_SPELLING: Final = re.compile(r"""["']|(?<=[,:{\[])\s+|(?<!\s)\s++(?=[}\]])|\b(?:True|False|None)\b""")
_CONSTANTS: Final = {"True": "true", "False": "false", "None": "null"}
_WORD: Final = re.compile(r"\w\w")
_ID: Final = re.compile(rf"(?<![a-z0-9])(?:{_RANDOM})", re.IGNORECASE)


class Results:
    def __init__(self, trajectory: Trajectory) -> None:
        self._trajectory = trajectory
        self._may_be_hidden = Gap.RESULTS in trajectory.gaps
        self._used: set[str] | None = None
        self._gists: dict[str, str] = {}

    def text(self, call: Call) -> str | None:
        """Its error and its output. None when they are hidden."""
        output, error = call.step.output, call.step.error
        if error:
            return error if output is None or output == error else f"{error}\n{output}"
        if output is None:
            return None if self._may_be_hidden else ""
        return None if is_mask(output) else output

    def gist(self, text: str) -> str:
        """Without times, durations and request ids, unless those are all that it holds."""
        if text not in self._gists:
            gist = "~".join(self._pieces(text))
            if gist.startswith(("{", "[")):  # a span and a message may spell one result as JSON and as a repr
                gist = _SPELLING.sub(lambda found: _CONSTANTS.get(found[0], ""), gist)
            self._gists[text] = gist if _WORD.search(gist) else text
        return self._gists[text]

    def _pieces(self, text: str) -> list[str]:
        pieces, position, is_listed = [], 0, False
        for found in _NOISE.finditer(text):
            if found["bracket"]:
                is_listed = found["bracket"] != "]"
            # The id of an item in a list is something learned, and so is one that the run went on to use.
            elif not found["countdown"] and not (found["id"] and (is_listed or self._is_used(found["id"]))):
                pieces.append(text[position : found.start()])
                position = found.end()
        return [*pieces, text[position:]]

    def _is_used(self, identifier: str) -> bool:
        if self._used is None:
            said = [as_text(step.args) for step in self._trajectory.steps if step.args]
            self._used = set(_ID.findall("\n".join([*said, self._trajectory.final_answer or ""])))
        return identifier in self._used
