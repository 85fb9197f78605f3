import json

import pytest

from tests.support.spans import agent, calls, document, tool

ROOT, CHILD = agent(1, None, "sorter"), tool(2, 1, "weigh", {"id": 88})


@pytest.mark.parametrize(("status", "gaps"), [("PARTIAL", ["cut"]), (1, ["cut"]), ("COMPLETE", []), (None, [])])
def test_tempo_says_whether_it_cut_a_trace(runs_in, status, gaps):
    other = document(agent(1, None, "sorter", trace=2))
    run, whole = runs_in({"trace": document(ROOT, CHILD), "status": status}, other)
    assert (run.structural_gaps, whole.structural_gaps) == (gaps, [])


@pytest.mark.parametrize("indent", [None, 2])
def test_jaeger_s_third_api_may_stream_a_trace_in_pieces(runs_in, indent):
    [run] = runs_in("".join(json.dumps({"result": document(span)}, indent=indent) for span in (CHILD, ROOT)))
    assert (calls(run), run.structural_gaps) == ([("sorter", "weigh", {"id": 88})], [])
