import json

import pytest

from tests.support.spans import calls
from tests.support.transcripts import ANSWER, CALLS, CHATS, RESPONSES

MADE = [(None, name, args) for name, args, _ in CALLS]


def lines(values):
    return "\n".join(map(json.dumps, values))


@pytest.mark.parametrize("write", [list, lines])
def test_a_file_may_hold_many(runs_in, write):
    runs = runs_in(write(CHATS.values()))
    assert [calls(run) for run in runs] == [MADE] * len(CHATS)
    assert len({run.trace_id for run in runs}) == len(CHATS)


def test_a_log_with_a_message_on_each_line_is_one(runs_in):
    [run] = runs_in(lines(RESPONSES["input"] + RESPONSES["output"]))
    assert (calls(run), run.final_answer) == (MADE, ANSWER)


def test_a_part_that_cannot_be_read_is_pointed_out(runs_in, caplog):
    [run] = runs_in({"messages": [{"role": "assistant", "content": [{"type": "teleport"}]}]})
    assert run.structural_gaps == ["unread_part"]
    assert "0.json:1: messages[0]: a part of type 'teleport' cannot be read" in caplog.text


def test_a_prompt_with_no_reply_cannot_pass(runs_in):
    assert runs_in([{"role": "user", "content": "Late?"}])[0].structural_gaps == ["model_calls"]
