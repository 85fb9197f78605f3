import json
import re

import msgspec
import pytest

from otel_trajeval.redaction.credentials import secret_values
from otel_trajeval.service.outbox import JUDGE_CHANNEL
from tests.support.policies import call, evaluator_for, levels, typed
from tests.support.service import Rig
from tests.support.spans import agent, model, request, says, tool

KEY = "sk-proj-" + "Ab1" * 12
SENSITIVE = {
    KEY: "secret",
    "AKIA" + "Q7" * 8: "secret",
    "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl": "secret",
    "ada.lovelace+shop@mail.example": "email",
    "4111 1111 1111 1111": "card",
    "378282246310005": "card",
    "+44 20 7946 0958": "phone",
    "(415) 555-0134": "phone",
}


def redacted(text, policy=None):
    return evaluator_for(policy).redacted(typed(query=text)).query


@pytest.mark.parametrize("value", SENSITIVE)
@pytest.mark.parametrize("setting", ["Use {}.", '{{"note": "see\\n{}"}}'])
def test_a_sensitive_value_becomes_a_placeholder_of_its_kind(value, setting):
    pattern = re.escape(setting.format("VALUE")).replace("VALUE", f"<{SENSITIVE[value]}:[0-9a-f]{{8}}>")
    assert re.fullmatch(pattern, redacted(setting.format(value)))


@pytest.mark.parametrize(
    "text",
    ["Order 4111111111111112 on 2026-03-01 12:30:45", "v1.2.3 at 10.0.0.12 cost 1,299.00", "The password is wrong"],
)
def test_ordinary_text_is_left_alone(text):
    assert redacted(text) == text


def test_equal_values_get_equal_placeholders_under_one_key_only():
    text = "Ada@mail.example ada@mail.example bob@mail.example"
    first, second, third = redacted(text).split()
    assert first == second != third
    assert redacted(text).split()[0] != first
    replicas = [evaluator_for(), evaluator_for()]
    for replica in replicas:
        replica.hash_key = "shared"
    assert len({replica.redacted(typed(query=text)).query for replica in replicas}) == 1


def test_a_policy_adds_its_own_patterns():
    assert re.fullmatch(
        "Patient <mrn:.{8}>", redacted("Patient MRN-0042", {"redact": {"patterns": {"mrn": r"MRN-\d+"}}})
    )


def test_a_password_that_an_argument_names_is_masked_wherever_it_recurs():
    run = typed(
        call("log_in", {"auth": {"password": "tr0ub4dor"}}), query="Try tr0ub4dor", history=[call("x", None, KEY)]
    )
    text = msgspec.json.encode(evaluator_for().redacted(run)).decode()
    assert "tr0ub4dor" not in text
    assert KEY not in text


def test_checks_see_raw_values_and_the_verdict_holds_none():
    policy = {"rules": [{"name": "outside", "deny": 'step.args.email.endsWith("@mail.example")'}]}
    verdict = evaluator_for(policy).evaluate(typed(call("notify", {"email": "ada@mail.example"}), query="Hello"))
    assert levels(verdict) == {"ungrounded_argument": "warn", "outside": "fail"}
    assert b"ada@" not in msgspec.json.encode(verdict)


def test_nothing_sensitive_reaches_the_queue_or_an_event(tmp_path):
    rig = Rig(tmp_path, policy={}, sampling={"percentage": 100})
    text = " and ".join(SENSITIVE)
    spans = [agent(1, None, "desk"), tool(2, 1, "look", {"email": "eve@mail.example", "all": text}, text)]
    rig.send(request(*spans, model(3, 1, [says("user", text)], says("assistant", text))))
    rig.wait(11)
    [job] = rig.jobs()
    assert levels(job.verdict) == {"secret_leak": "fail", "ungrounded_argument": "warn"}
    sent = b"".join(rig.outbox(JUDGE_CHANNEL) + rig.outbox("logs:file/events"))
    assert [value for value in (*SENSITIVE, "eve@") if value.encode() in sent] == []


def test_with_content_off_no_text_leaves():
    run = typed(call("look", {"name": "Ada"}, "Ada"), call("x", error="no Ada"), query="Ada", final_answer="Ada")
    assert "Ada" not in json.dumps(msgspec.to_builtins(evaluator_for({"content": "off"}).redacted(run)))


def test_the_secret_values_of_a_result_are_its_credentials_and_no_personal_data():
    result = {"db": {"password": "tr0ub4dor3"}, "notes": [f"Use {KEY}, or ask ada@mail.example", KEY], "rows": 12}
    assert secret_values(result) == secret_values(json.dumps(result))[::-1] == ["tr0ub4dor3", KEY]
