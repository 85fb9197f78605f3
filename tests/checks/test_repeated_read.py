import json

import pytest

from tests.support.policies import call, levels, typed, user, verdict_of

LINES = [f"Clause {n} binds party {n * 7} to pay {n * 13} crowns by week {n + 2}." for n in range(30)]
WHOLE = call("read_file", {"path": "lease.txt"}, "\n".join(LINES))


def part(start, shown="\n".join, path="lease.txt"):
    return call("read_lines", {"file": path, "from": start}, shown(LINES[start : start + 10]))


def warns(*steps):
    return "repeated_read" in levels(verdict_of({}, typed(*steps)))


def test_a_document_is_read_whole_and_then_in_parts():
    texts = {0: "Sales rose. Costs fell.", 1: "Sales rose.", 2: "Costs fell."}
    run = typed(*(call("read_doc", {"path": "report.txt", "part": n}, text) for n, text in texts.items()))
    [finding] = verdict_of({}, run).findings
    assert finding.message == "desk read again with read_doc, at steps 1, 2, parts of what step 0 gave"


@pytest.mark.parametrize(
    "shown",
    [
        "\n".join,
        lambda lines: "Part of lease.txt:\n" + " ".join(lines),
        lambda lines: "\n".join(f"{n:4}\t{line}" for n, line in enumerate(lines)),
        lambda lines: json.dumps({"text": "\n".join(lines)}),
    ],
)
def test_a_part_may_come_from_another_tool_in_another_layout(shown):
    assert warns(WHOLE, part(0, shown), part(10, shown))


def test_what_is_no_reading_again():
    assert not warns(part(0), part(10), part(20))
    assert not warns(part(0), part(10), WHOLE)
    assert not warns(WHOLE, part(0))
    assert not warns({**WHOLE, "output": "\n".join(LINES[:15]), "is_cut": True}, part(10), part(20))
    assert not warns(WHOLE, call("edit_file", {"path": "lease.txt"}), part(0), part(10))
    assert not warns(WHOLE, user("Quote it."), part(0), part(10))
    assert not warns(WHOLE, part(0, path="copy.txt"), part(10, path="copy.txt"))
    assert not warns({**WHOLE, "actor": "other"}, part(0), part(10))
