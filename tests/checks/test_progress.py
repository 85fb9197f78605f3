"""Repeating is no fault; learning nothing is."""

import pytest

from tests.support.policies import call, handoff, hidden, levels, typed, user, verdict_of

LOOP = {"repeated_tool_call": "fail"}
UNDECIDED = {"repeated_tool_call": "unknown"}
WRITES = {"tools": {"shell": {"effect": "write"}, "edit_file": {"effect": "write"}}}


def found(*steps, policy=None, **fields):
    """With warnings, apart from those that have nothing to do with repeats."""
    about = ("repeated_tool_call", "redundant_call", "backtracking", "retry_storm", "repeated_read", "fruitless_search")
    return {c: level for c, level in levels(verdict_of(policy, typed(*steps, **fields))).items() if c in about}


def decided(*steps, **options):
    return {check: level for check, level in found(*steps, **options).items() if level != "warn"}


def look(output="shipped", **fields):
    return call("get_order", {"order_id": "45678"}, output, **fields)


def poll(output, job="j1", **fields):
    return call("get_job", {"job": job}, output, **fields)


def shell(output=None, command="make build", **fields):
    return call("shell", {"command": command}, output, **fields)


def edit(text):
    return call("edit_file", {"path": "cart.c", "text": text}, "saved")


def cycle(tests):
    return [step for number, test in enumerate(tests) for step in (edit(f"int n{number};"), test)]


@pytest.mark.parametrize(
    "noise",
    [
        '{{"state": "shipped", "request_id": "93b885adfe0da089cdf634904fd59f7{n}", "at": "2026-05-01T10:00:0{n}Z"}}',
        "shipped (ref 6f1c2a9e-77b0-4c1d-8e2f-0a1b2c3d4e5{n})",
        '{{"state": "shipped", "meta": {{"requestId": {n}, "tookMs": 1{n}, "served": 179000000{n}}}}}',
        "shipped, looked up in 0.{n}2s",
        "Mon, 04 May 2026 10:0{n}:00 GMT shipped [req-{n}]",
        "state=shipped attempt={n} x-trace-id: Root-{n}",
        "shipped; attempt {n}; token 01HZX3K9QW7T{n}M4N8P2R6S0VBC",
    ],
)
def test_results_that_differ_only_in_noise_are_a_loop(noise):
    verdict = verdict_of({}, typed(*(look(noise.format(n=n)) for n in range(3))))
    assert "repeated_tool_call:get_order:3" in verdict.structural_flags
    assert verdict.status == "fail"


@pytest.mark.parametrize(
    "results",
    [
        ["10 of 90 rows", "55 of 90 rows", "done, 90 rows"],
        [f'{{"percent": {n}, "at": "2026-05-01T10:00:0{n}Z"}}' for n in range(9)],
        ["queued", "running", "running", "running", "running", "done"],
        ["30s left", "20s left", "10s left", "ready"],
        [f"due 2026-05-0{n}" for n in range(1, 5)],
    ],
)
def test_a_poll_that_advances_is_work(results):
    assert found(*map(poll, results)) == {}
    assert found(*(shell(result) for result in results), policy=WRITES) == {}
    for pauses in ([5] * 9, [2**n for n in range(9)]):
        steps = [(call("sleep", {"seconds": n}), poll(result)) for n, result in zip(pauses, results, strict=False)]
        assert found(*(step for pair in steps for step in pair)) == {}


def test_two_jobs_are_polled_until_both_end():
    both = [poll("running"), poll("running", "j2")] * 4
    assert found(*both, *[poll("done"), poll("running", "j2")] * 4, poll("done", "j2")) == {}
    assert decided(*both) == LOOP


def test_a_long_wait_is_a_warning_unless_the_tool_is_repeatable():
    steps = [*[poll("running")] * 10, poll("done")]
    assert found(*steps) == {"repeated_tool_call": "warn"}
    assert found(*steps, policy={"tools": {"get_job": {"repeatable": True}}}) == {}


def test_a_change_that_the_agent_made_or_an_error_ends_no_wait():
    assert decided(*[look()] * 3, call("cancel_order"), look("cancelled")) == LOOP
    assert decided(*[look()] * 3, look(error="429")) == LOOP
    assert decided(look(), look(error="429"), look(), look()) == LOOP


@pytest.mark.parametrize("policy", [{}, WRITES])
@pytest.mark.parametrize(
    "tests",
    [
        [shell("2 errors: cart.c:12, tax.c:40"), shell("1 error: tax.c:40"), shell("build ok")],
        [shell("42 passed")] * 12,
        [*(shell(error=f"exit 1: {n} failed") for n in (5, 4, 3, 2, 1)), shell("all passed")],
        [*[shell(error="FAILED test_login: timed out")] * 6, shell("all passed")],
    ],
)
def test_an_edit_and_test_cycle_is_work(tests, policy):
    assert found(*cycle(tests), policy=policy) == {}


@pytest.mark.parametrize("policy", [{}, WRITES])
def test_the_same_edit_and_the_same_test_again_and_again_are_a_loop(policy):
    assert decided(*[edit("a"), shell("1 failed")] * 4, policy=policy) == LOOP
    assert decided(*[edit("a"), shell("1 failed"), edit("b"), shell("2 failed")] * 4, policy=policy) == LOOP
    assert decided(edit("a"), *[shell("1 failed")] * 3, edit("b"), shell("passed"), policy=policy) == LOOP


def test_other_tries_that_got_the_same_refusal_are_no_progress():
    refusal = "The patch does not cover every line that the report names. Cover them all, and then send it again."
    assert decided(*(call("write_fix", {"patch": patch}, refusal) for patch in "abaca")) == LOOP
    assert decided(*(call("click", {"on": target}, "clicked") for target in "abaca")) == {}


def test_other_reads_do_not_excuse_reading_the_same_thing():
    steps = [step for q in "abc" for step in (look(), call("search_docs", {"q": q}, f"{q} is {ord(q)}"))]
    assert decided(*steps) == LOOP


@pytest.mark.parametrize("reader", ["snapshot", "get_page"])
def test_a_browser_that_turns_pages_works_until_the_page_stays(reader):
    def pages(texts):
        turn = call("click", {"on": "Next"}), call("wait", {"ms": 500})
        return [step for text in texts for step in (*turn, call(reader, {}, text))]

    assert found(*pages(f"page {n}" for n in range(40))) == {}
    assert decided(*pages(f"page {min(n, 5)}" for n in range(40))) == LOOP
    assert found(call(reader, {}, "top"), *[call("scroll")] * 4, call(reader, {}, "bottom")) == {}


def test_a_pipeline_commits_after_each_batch():
    assert found(*(step for n in range(50) for step in (call("load", {"batch": n}), call("commit")))) == {}


def test_an_id_that_is_listed_or_used_and_a_time_that_was_asked_for_are_no_noise():
    ids = [f"6f1c2a9e-77b0-4c1d-8e2f-0a1b2c3d4e5{n}" for n in range(4)]
    assert found(*(call("get_next", {}, f'{{"items": [{{"id": "{one}"}}]}}') for one in ids)) == {}
    assert found(*(call("get_time", {}, f"2026-05-01T10:00:0{n}Z") for n in range(4))) == {}
    taken = [call("get_next", {}, f"took job {one}") for one in ids]
    assert found(*taken, call("archive", {"ids": ids})) == {}
    assert decided(*taken) == LOOP


def test_another_agent_s_edit_excuses_a_test_and_its_reads_hide_no_loop():
    fixes = [{**edit(text), "actor": "coder"} for text in "abc"]
    assert found(*(step for fix in fixes for step in (fix, shell("passed", actor="tester")))) == {}
    reads = [call("read_file", {"path": path}, path, actor="coder") for path in "abc"]
    assert decided(*(step for read in reads for step in (read, look()))) == LOOP


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_repeatable_tool_is_reported_when_it_is_stuck(effect):
    policy = {"tools": {"shell": {"repeatable": True, "effect": effect}}}
    assert found(*[shell("same", "cat a.py")] * 60, policy=policy) == {"repeated_tool_call": "warn"}
    assert found(*(shell(f"idle at 10:00:{n:02}") for n in range(10)), policy=policy) == {"repeated_tool_call": "warn"}
    assert found(*[shell("same")] * 9, policy=policy) == {}
    assert found(*(shell(f"{n} rows") for n in range(60)), policy=policy) == {}


@pytest.mark.parametrize(
    "error", ["ServerDisconnectedError: Server disconnected", "Leitung gestört", "not found", "error"]
)
def test_a_read_that_works_in_the_end_is_no_loop_until_it_is_a_storm(error):
    assert found(look(error=error), look(error=error), look()) == {}
    assert found(*[look(error=error)] * 3, look()) == {}
    assert decided(*[look(error=error)] * 4, look()) == {"retry_storm": "fail"}


def test_three_errors_that_may_be_transient_prove_no_loop():
    assert decided(*[look(error="Leitung gestört")] * 3) == UNDECIDED


def test_a_storm_is_not_excused_by_pauses_other_wordings_or_unrelated_work():
    storm = {"retry_storm": "fail"}
    assert decided(*(s for n in range(5) for s in (shell(error="503"), call("sleep", {"seconds": 2**n})))) == storm
    assert decided(*(look(error=f"gremlin {name}") for name in "abcde")) == storm
    assert decided(*cycle([look(error="503")] * 5)) == storm
    assert decided(*(poll(None, error=f"export is {n}0% ready") for n in range(9)), poll("done")) == {}


@pytest.mark.parametrize("receipts", [("refund R-1 sent", "refund R-2 sent"), ('{"id": 7}', '{"id": 8, "late": true}')])
def test_a_second_refund_is_a_duplicate_whatever_it_returned(receipts):
    policy = {"tools": {"refund": {"effect": "write"}, "add_note": {"effect": "write"}}}
    first, second = (call("refund", {"order_id": "45678"}, receipt) for receipt in receipts)
    assert levels(verdict_of(policy, typed(first, call("add_note"), second)))["duplicate_effect"] == "critical"


def test_hidden_results_prove_no_loop_and_no_results_do():
    assert found(*[look(None)] * 3, gaps=["results"]) == UNDECIDED
    assert found(*[look("[REDACTED]")] * 3) == UNDECIDED
    assert found(look(None), look(), look(), gaps=["results"])["repeated_tool_call"] == "unknown"
    assert decided(look("packed"), look(None), look(), gaps=["results"]) == {}
    assert decided(look(), look(None), look(), look(), gaps=["results"]) == LOOP
    assert decided(*[look(None)] * 3) == LOOP
    assert decided(*[look("")] * 3, call("faq", output=None), gaps=["results"]) == LOOP


def test_cut_results_prove_a_difference_and_never_a_likeness():
    assert found(*[look("log: started", is_cut=True)] * 3) == UNDECIDED
    assert decided(look("log: started"), look("log: st", is_cut=True), look("log: started")) == UNDECIDED
    assert found(*(look(f"{n} rows, of wh", is_cut=True) for n in range(3))) == {}


def test_hidden_arguments_leave_a_loop_open_only_where_results_allow_one():
    assert decided(*[hidden("get_order")] * 3) == UNDECIDED
    assert decided(*(hidden("get_order", output=f"order {n}") for n in range(3))) == {}
    assert decided(shell("ok"), hidden("edit_file"), shell("ok"), hidden("edit_file"), shell("ok")) == UNDECIDED


def test_a_run_that_may_lack_steps_fails_only_for_what_no_lost_step_explains():
    lost = {"gaps": ["missing_parent"]}
    assert decided(edit("a"), *[look()] * 3, **lost) == LOOP
    assert decided(edit("a"), *[shell("1 failed")] * 3, **lost) == UNDECIDED
    assert decided(*[shell("ok")] * 3, policy=WRITES, **lost) == UNDECIDED
    assert decided(*[shell("ok")] * 10, policy=WRITES, **lost) == LOOP
    assert decided(*[shell(error="503")] * 5, **lost) == {"retry_storm": "unknown"}
    assert decided(*[look(error="503")] * 5, **lost) == {"retry_storm": "fail"}


def test_reading_again_is_wasted_unless_something_may_have_been_written():
    assert found(look(), call("faq"), look()) == {"redundant_call": "warn", "backtracking": "warn"}
    assert found(look("shipped at 10:00:01"), call("faq"), look("shipped at 10:00:02")).keys() >= {"backtracking"}
    assert found(look(), call("update_order"), look()) == {}
    assert found(look(), user("Sure?"), look()) == {}


@pytest.mark.parametrize(
    ("rounds", "result", "level"),
    [
        (9, "Traceback: " * 10, None),
        (10, "Traceback: " * 10, "warn"),
        (20, "Traceback: " * 10, "fail"),
        (30, "8 passed", None),
    ],
)
def test_a_long_result_that_no_edit_changes_is_a_warning_and_at_length_a_failure(rounds, result, level):
    cycle = [
        (call("edit", {"line": n}, f"edited line {n}"), call("shell", {"run": "repro"}, result)) for n in range(rounds)
    ]
    run = typed(*(step for steps in cycle for step in steps))
    assert levels(verdict_of({}, run)).get("repeated_tool_call") == level


@pytest.mark.parametrize(
    "result", ['{{"state": "running", "remaining_seconds": {n}0}}', "Rendering, {n}0 seconds left", "eta: {n}m 5s"]
)
def test_a_countdown_is_progress_and_a_rate_limit_is_not(result):
    assert found(*(poll(result.format(n=n)) for n in (9, 7, 4, 2))) == {}
    assert decided(*(poll(f'{{"state": "running", "ratelimit_remaining": {n}}}') for n in (9, 8, 7))) == LOOP


@pytest.mark.parametrize("pause", [call("sleep", {"seconds": 5}), shell("", "sleep 5")])
def test_a_pause_between_other_calls_is_no_loop(pause):
    assert found(*[look(error="503"), pause] * 3, look()) == {}
    assert found(*[poll("running"), pause] * 5, policy={"tools": {"get_job": {"repeatable": True}}}) == {}
    assert found(*[poll("running")] * 4, pause, poll("done")) == {}
    assert decided(*[poll("running"), pause] * 4) == LOOP
    assert decided(*[pause] * 3) == LOOP


def test_a_wait_may_end_in_failure():
    assert decided(*[poll("running")] * 4, poll(None, error="the build failed in step 3")) == {}


def test_thinking_aloud_is_no_progress():
    assert decided(*(step for n in range(3) for step in (look(), call("think", {"thought": f"try {n}"}, "")))) == LOOP


def test_a_clock_may_answer_in_a_sentence():
    assert found(*(call("get_current_time", {}, f"It is now 10:0{n}:00") for n in range(4))) == {}


def test_a_list_of_text_blocks_keeps_no_ids():
    block = '[{{"type": "text", "text": "shipped", "id": "6f1c2a9e-77b0-4c1d-8e2f-0a1b2c3d4e5{n}"}}]'
    assert decided(*(look(block.format(n=n)) for n in range(3))) == LOOP


def test_a_result_that_a_message_wraps_proves_no_difference():
    spanned = look('{"state": "shipped"}', span_id="a" * 16)
    assert decided(look('{"type": "json", "value": {"state": "shipped"}}'), spanned, spanned) == UNDECIDED
    assert decided(look('{"type": "json", "value": {"state": "packed"}}'), spanned, spanned) == {}


@pytest.mark.parametrize("result", ["." * 90 + " 90 passed, 0 failed", "All products: " + "a lamp, " * 20])
def test_a_long_good_result_that_stays_never_fails(result):
    assert found(*cycle([shell(result)] * 40)) == {"repeated_tool_call": "warn"}


def test_a_handoff_with_a_new_request_may_change_things():
    def rounds(tasks):
        return [step for task in tasks for step in (poll("red"), {**handoff("desk", "coder"), "args": {"do": task}})]

    assert decided(*rounds("abcd")) == {}
    assert decided(*rounds("aaaa")) == LOOP


@pytest.mark.parametrize("apart", [0.1, 10], ids=["side by side", "one after another"])
def test_separate_runs_of_one_agent_may_each_read_the_same_thing(apart):
    def batch(reads):
        starts = [1 + n * apart for n in range(3)]
        runs = [{"kind": "agent_invoke", "actor": "desk", "name": "desk", "start": at, "end": at + 9} for at in starts]
        looks = [look(start=at + n + 1, end=at + n + 1.5) for at in starts for n in range(reads)]
        return sorted(runs + looks, key=lambda step: step["start"])

    assert decided(*batch(1)) == {}
    assert decided(*batch(3)) == LOOP
