"""TLS and SASL, and what an operator sees when a connection setting is wrong."""

import pytest

from tests.services import programs

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]


def secured(kafka, password=programs.KAFKA_PASSWORD, trusted=True):
    return {
        "brokers": [kafka.secure_address],
        "tls": {"ca_file": str(kafka.certificate)} if trusted else {},
        "auth": {"sasl": {"username": programs.KAFKA_USER, "password": password}},
    }


def test_runs_are_judged_over_tls_with_passwords(fleet, kafka, tmp_path):
    with programs.Redis(tmp_path / "locked", password="open-sesame") as locked:
        queue = {"kafka": secured(kafka), "redis": {"url": locked.url, "password": "open-sesame"}}
        receiver, worker = fleet.serve(queue=queue), fleet.worker(queue=queue)
        receiver.send(1)
        fleet.wait_until_judged(1)
        fleet.wait_for(lambda: not receiver.health() and not worker.health(), "readiness")


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda _: {"brokers": [f"127.0.0.1:{programs.free_port()}"]}, "is unreachable: connection refused"),
        (lambda kafka: secured(kafka, password="hunter2"), "refused the user name or password"),
        (lambda kafka: secured(kafka, trusted=False), "failed the TLS handshake: self-signed certificate"),
        (lambda _: {"topic": "misspelt"}, "has no topic misspelt; create it"),
        (lambda _: {"dead_letter_topic": "misspelt"}, "has no topic misspelt; create it"),
    ],
    ids=["broker", "password", "certificate", "topic", "dead letter topic"],
)
def test_a_mistake_gives_one_line_and_failing_readiness(fleet, kafka, mistake, said):
    queue = {"kafka": mistake(kafka)}
    receiver, worker = fleet.serve(queue=queue), fleet.worker(queue=queue)
    receiver.send(1)
    fleet.wait_for(
        lambda: receiver.total("trajeval_export_failures_total") or "dead_letter_topic" in queue["kafka"],
        "a failed publish",
    )
    for member in (receiver, worker):
        fleet.wait_for(lambda member=member: said in member.health().get("queue", ""), said)
        assert member.health("/livez") == {}
        assert member.stop() == 0
        [line] = member.complaints
        assert said in line
        assert "hunter2" not in member.log and programs.KAFKA_PASSWORD not in member.log


def test_a_kafka_receiver_names_its_missing_topic(fleet):
    fleet.spans_topic = "absent"
    receiver = fleet.serve(intake="kafka")
    fleet.wait_for(lambda: "has no topic absent" in receiver.health().get("kafka receiver", ""), "readiness to fail")
    assert receiver.stop() == 0
    assert len(receiver.complaints) == 1
