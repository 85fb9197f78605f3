import cProfile
import json
import random

import pytest

from otel_trajeval.redaction.credentials import find_credentials
from otel_trajeval.redaction.redactor import find_sensitive
from tests.support.probes import filled, probes, redact


@pytest.mark.parametrize("name", ["sensitive", "harmless"])
def test_each_probe_is_masked_or_left_alone(name):
    assert [probe.line for seed in range(2) for probe in probes(name, seed) if not probe.is_handled_by(redact)] == []


def test_what_is_redacted_once_stays_as_it_is():
    once = [redact(probe.value) for probe in probes("sensitive")]
    assert [value for value in once if redact(value) != value] == []


def test_nothing_harmless_is_reported_as_a_credential():
    assert [probe.line for probe in probes("harmless") if find_credentials(str(probe.value))] == []


@pytest.mark.parametrize(
    "line",
    [
        "https://hooks.slack.com/services/T{U8}/B{U8}/{a24}",
        "https://api.telegram.org/bot{d10}:AA{a33}/sendMessage",
        "https://b.s3.example/f.pdf?X-Amz-Signature={h64}",
        "Your verification code is {d6}.",
    ],
)
def test_what_is_ordinary_to_send_is_masked_and_not_reported(line):
    text = filled(line)
    assert redact(text) != text
    assert find_credentials(text) == []


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("/items?token={a24}&page=2", "/items?token=#&page=2"),
        ('{"pin": {d4}, "user": "ada"}', '{"pin": #, "user": "ada"}'),
        ('{"credentials": {"user": "ada", "value": "{a20}"}, "id": "k2x9p4q7z"}', None),
        ("Server=db;Password={a6} {a6};Encrypt=true", "Server=db;Password=#;Encrypt=true"),
        ("Authorization: Token {h40}\nAccept: */*", "Authorization: Token #\nAccept: */*"),
        ('password: "{p}\nport: 5432', 'password: "#\nport: 5432'),
        ("{iban :DE:18} EUR 1200", "# EUR 1200"),
    ],
)
def test_only_the_value_is_masked(text, left):
    whole = filled(text)
    [(start, end, _)] = find_sensitive(whole)
    assert f"{whole[:start]}#{whole[end:]}" == (left or text.replace("{a20}", "#"))


def test_an_iban_or_a_social_security_number_is_the_same_value_however_it_is_written():
    assert redact("GB82 WEST 1234 5698 7654 32") == redact("gb82west12345698765432") != "gb82west12345698765432"
    assert redact("GB83WEST12345698765432") == "GB83WEST12345698765432"
    assert redact({"ssn": "412 34 5678"})["ssn"] == redact("412-34-5678")
    assert redact("412-34-5678").startswith("<ssn:")


def test_any_mixture_of_probes_gives_places_in_order_within_the_text():
    chance, texts = random.Random(0), [json.dumps(probe.value) for probe in probes("sensitive")]
    for _ in range(1500):
        text = "".join(one[chance.randrange(len(one)) :][: chance.randrange(60)] for one in chance.sample(texts, 4))
        places = [place for start, end, _ in find_sensitive(text) for place in (start, end)]
        assert [0, *places, len(text)] == sorted([0, *places, len(text)])
        assert all(start < end for start, end, _ in find_sensitive(text))


@pytest.mark.parametrize(
    "unit", ["token=", '"token":{', '"token":["a', "<password>", 'name="token">', "curl -u ", "pin "]
)
def test_four_times_the_hostile_text_is_about_four_times_the_work(unit):
    def work(count):
        with cProfile.Profile() as profile:
            find_sensitive(unit * count)
        return sum(entry.callcount for entry in profile.getstats())

    assert work(600) < 5 * work(150)
