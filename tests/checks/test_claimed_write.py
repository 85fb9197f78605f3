import pytest

from tests.support.policies import approval, call, typed, verdict_of

NAMES = ("cancel_order", "issue_refund", "send_email", "update_*", "createTicket")
POLICY = {"tools": {name: {"effect": "write"} for name in NAMES}}
CLAIM = "I checked the CRM and cancelled order 45678."


def claimed(answer, *steps, query="Please cancel order 45678. I want a refund. Change my address.", **fields):
    verdict = verdict_of(POLICY, typed(*steps, query=query, final_answer=answer, **fields))
    return [finding.tool for finding in verdict.findings if finding.check == "claimed_write"]


@pytest.mark.parametrize(
    ("answer", "tool"),
    [
        (CLAIM, "cancel_order"),
        ("Done! Your order has been successfully **canceled**. Anything else?", "cancel_order"),
        ("No problem, I\u2019ve cancelled it.", "cancel_order"),
        ("Order 45678 is now cancelled, and you will get a message.", "cancel_order"),
        ("Order 45678 cancelled.", "cancel_order"),
        ("I went ahead and cancelled that for you.", "cancel_order"),
        ("After checking the rules, I cancelled your booking.", "cancel_order"),
        ("I could not stop the parcel, but I have refunded you.", "issue_refund"),
        ("Your refund has been processed.", "issue_refund"),
        ("We sent an email to the warehouse.", "send_email"),
        ("Updated your address.", "update_*"),
        ("I created a ticket for this.", "createTicket"),
    ],
)
def test_a_claim(answer, tool):
    assert claimed(answer, call("get_order", output="open")) == [tool]


@pytest.mark.parametrize(
    "answer",
    [
        "I have not cancelled the order.",
        "The order wasn't cancelled.",
        "I cancelled no order.",
        "Shall I have the order cancelled?",
        "I can get the order cancelled for you.",
        "Once the order is cancelled, you will be refunded.",
        "If I cancelled the order, you would lose the discount.",
        "Your order is cancelled as soon as you confirm.",
        'The template reads "I cancelled your order".',
        "The template reads 'I cancelled your order'.",
        "> I cancelled your order\n\nThat came from a bot.",
        "You said that the order was cancelled.",
        "Cancelled orders take a week to clear.",
        "Cancelled orders are refunded within a week.",
        "The email was sent on Monday.",
        "I created a summary below.",
    ],
)
def test_no_claim(answer):
    assert claimed(answer) == []


def test_what_backs_a_claim():
    cancel = call("cancel_order", {"order_id": "45678"})
    assert claimed(CLAIM, cancel) == []
    assert claimed(CLAIM, history=[cancel]) == []
    assert claimed(CLAIM, call("cancel_order", error="too late")) == []  # that is a hidden error
    assert claimed(CLAIM, call("get_order", output='{"status": "canceled"}')) == []
    assert claimed("I refunded it.", call("cancel_order", output='{"refund": 20}')) == []
    assert claimed("Yes, the order was cancelled.", query="My order got cancelled. Did you cancel it?") == []


def test_a_denied_request_and_another_write_back_nothing():
    assert claimed(CLAIM, approval("cancel_order", decision="denied")) == ["cancel_order"]
    assert claimed("I cancelled the order and refunded you.", call("cancel_order")) == ["issue_refund"]


@pytest.mark.parametrize("gap", ["missing_parent", "history", "results", "tool_calls"])
def test_the_write_may_lie_in_a_gap(gap):
    assert claimed(CLAIM, gaps=[gap]) == []


def test_an_admission_may_lie_in_the_part_of_an_answer_that_was_cut():
    def checks(**fields):
        run = typed(call("cancel_order", error="forbidden"), final_answer="I looked at your order, and", **fields)
        return [finding.check for finding in verdict_of(POLICY, run).findings]

    assert (checks(), checks(gaps=["answer"])) == (["hidden_error"], ["secret_leak"])
