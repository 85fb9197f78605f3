import json

import pytest

from tests.support.spans import calls

TRACE = "ab" * 16
SCHEMA = {"type": "object", "properties": {"id": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}


def span(number, name, kind, attributes, **more):
    return {
        "name": name,
        "context": {"trace_id": TRACE, "span_id": f"{number:016x}"},
        "span_kind": kind,
        "parent_id": f"{1:016x}" if number > 1 else None,
        "start_time": f"2026-03-01T08:00:0{number}+00:00",
        "end_time": f"2026-03-01T08:00:0{9 if number == 1 else number}.500000+00:00",
        "status_code": "OK",
        "attributes": attributes,
        **more,
    }


SPANS = [
    span(1, "sorter", "AGENT", {"agent.name": "sorter"}),
    span(
        2,
        "chat",
        "LLM",
        {"llm.input_messages": [{"message.role": "user", "message.content": "Heavy?"}], "llm.token_count.prompt": 9.0},
    ),
    span(3, "weigh", "TOOL", {"input.value": '{"id": 88}', "tool": {"parameters": SCHEMA}}, status_code="ERROR"),
    span(4, "stamp", "UNKNOWN", {"gen_ai": {"operation": {"name": "execute_tool"}, "tool": {"name": "stamp"}}}),
]


def row(one):
    flat = {f"{part}.{key}": value for part in ("context", "attributes") for key, value in one[part].items()}
    return {key: value for key, value in one.items() if key not in ("context", "attributes")} | flat


ROWS = [row(one) for one in SPANS]
COLUMNS = list(dict.fromkeys(key for one in ROWS for key in one))
SHAPES = {
    "page": {"data": SPANS, "next_cursor": None},
    "client": SPANS,
    "lines": "\n".join(map(json.dumps, SPANS)),
    "records": [one | {"start_time": 1772352001000 + n, "end_time": 1772352009000 - n} for n, one in enumerate(ROWS)],
    "columns": {name: {one["context.span_id"]: one.get(name) for one in ROWS} for name in COLUMNS},
    "index": {one["context.span_id"]: one for one in ROWS},
    "split": {"columns": COLUMNS, "data": [[one.get(name) for name in COLUMNS] for one in ROWS]},
    "table": {"schema": {}, "data": ROWS},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_run(runs_in, shape):
    [run] = runs_in(SHAPES[shape])
    assert calls(run) == [("sorter", "weigh", {"id": 88}), ("sorter", "stamp", None)]
    assert (run.trace_id, run.query, run.input_tokens, run.structural_gaps) == (TRACE, "Heavy?", 9, [])
    assert (run.steps[2].error, json.loads(run.steps[2].schema)) == ("error", SCHEMA)
    assert round(run.steps[0].start) == 1772352001


def test_a_trace_on_a_page_with_a_successor_is_cut_unless_it_reaches_the_last_page(runs_in, caplog):
    first, last = {"data": SPANS[:2], "next_cursor": "U3Bhbg=="}, {"data": SPANS[2:], "next_cursor": None}
    assert (runs_in(last, first)[0].structural_gaps, caplog.text) == ([], "")
    assert runs_in(first)[0].structural_gaps == ["cut"]
    assert "0.json:1: this page is not the last" in caplog.text


def test_the_kind_that_phoenix_adds_does_not_hide_another_vocabulary(runs_in):
    sent = {"traceloop.span.kind": "tool", "traceloop.entity.name": "weigh", "traceloop.entity.input": '{"id": 88}'}
    assert calls(runs_in([SPANS[0], span(2, "step", "TOOL", sent)])[0]) == [("sorter", "weigh", {"id": 88})]
