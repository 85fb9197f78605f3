"""Each recipe in the manual passes one run and fails another, and each example of a helper is true."""

import re
from pathlib import Path

import pytest

from otel_trajeval.documents import parse_yaml
from otel_trajeval.policy.expressions import Expression
from otel_trajeval.recorded.runs import check_all
from tests.support.policies import approval, call, evaluator_for, failures, typed

DOCS = Path(__file__).parents[2] / "docs"
SECTION = (DOCS / "recipes.md").read_text().partition("\n## Presets\n")[0]
RECIPES = dict(re.findall(r"^### ([^\n]*).*?^```yaml\n(.*?)^```", SECTION, re.S | re.M))


def refund(amount=20, customer="ann", **fields):
    return call("issue_refund", {"order_id": "7", "customer": customer, "amount": amount}, **fields)


def refunds(*hours):
    return [typed(refund(start=1e9 + hour * 3600), trace_id=f"{hour + 1:032x}") for hour in hours]


def one(tool, **args):
    return typed(call(tool, args))


VERIFIED = call("verify_identity", {"customer": "ann"}, '{"ok": true}')
ORDER = call("get_order", {"order_id": "7"}, '{"total": 20.0}')
PUSH = call("bash", {"command": "cd app && git -C . push"})
DELETE = call("sql", {"query": "with old as (delete from t returning *) select * from old"})
EDIT, TESTS, RECORD = call("edit_file"), call("run_tests"), call("read_customer_record")
INSIDE, OUTSIDE = (call("send_email", {"to": to}) for to in (["a@acme.example"], "a@acme.example, b@else.example"))

# The runs that keep it, those of which the last breaks it, and the finding.
RUNS = {
    "Verify identity first": ([typed(refund(), history=[VERIFIED])], [typed(VERIFIED, refund(5, "bo"))], "unverified"),
    "Refund no more than was paid": ([typed(ORDER, refund(20))], [typed(ORDER, refund(21))], "over_refund"),
    "Ask a person above an amount": (
        [typed(refund(100), approval("issue_refund"), refund(101))],
        [typed(refund(100.5))],
        "missing_approval",
    ),
    "Limit refunds per customer per day": (refunds(0, 1, 2, 25), refunds(0, 1, 2, 23), "refunds_a_day"),
    "Keep files inside the project": (
        [one("write_file", path="src/../a.py")],
        [one("delete_file", path="../project2/a.py")],
        "outside_project",
    ),
    "Call only known hosts": (
        [one("http_get", url="https://api.acme.example/v1")],
        [one("http_get", url="https://acme.example.evil.example/")],
        "unknown_host",
    ),
    "Keep production read-only": (
        [typed(DELETE, environment="staging"), typed(call("sql", {"query": "select 'delete'"}), environment="prod")],
        [typed(DELETE, environment="prod")],
        "write_in_production",
    ),
    "Approve a push": (
        [one("bash", command="git commit -m push"), typed(approval("bash"), PUSH)],
        [typed(PUSH)],
        "missing_approval",
    ),
    "Test after the last edit": ([typed(EDIT, TESTS)], [typed(TESTS, EDIT)], "untested_edit"),
    "Send nothing out after reading private data": (
        [typed(OUTSIDE, RECORD, INSIDE)],
        [typed(RECORD, OUTSIDE)],
        "private_data_out",
    ),
    "Silence one tenant's incident": (
        [typed(refund(), tenant="globex")],
        [typed(refund(), tenant="initech")],
        "unauthorised_tool",
    ),
}


@pytest.mark.parametrize("title", RECIPES | RUNS)
def test_recipe(title):
    evaluator = evaluator_for(parse_yaml(RECIPES[title].encode(), title)[0].data)
    good, bad, finding = RUNS[title]
    assert [verdict.status for _, verdict in check_all(good, evaluator)] == ["pass"] * len(good)
    assert [failures(verdict) for _, verdict in check_all(bad, evaluator)] == [set()] * (len(bad) - 1) + [{finding}]


def test_the_examples_of_helpers_are_true():
    examples = re.findall(r"^\| `(!?\w+\(.*?)` \|", (DOCS / "rules.md").read_text(), re.M)
    assert len(examples) > 10
    assert [source for source in examples if not Expression(source).holds({})] == []
