import json
import sys
from pathlib import Path

import pytest

from otel_trajeval.config.loading import load_config
from tests.support.cli import trajeval
from tests.support.service import write_config

KAFKA, REDIS = {"brokers": ["127.0.0.1:1"]}, {"url": "redis://127.0.0.1:1"}
CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize(
    ("queue", "said"),
    [
        ({"kafka": KAFKA}, "kafka needs redis"),
        ({"kafka": {"brokers": []}, "redis": REDIS}, "at least one host:port"),
        ({"kafka": {**KAFKA, "dead_letter_topic": "trajeval.runs"}, "redis": REDIS}, "must differ"),
        ({"kafka": {**KAFKA, "tls": {"ca_file": "absent.pem"}}, "redis": REDIS}, "absent.pem does not exist"),
        ({"redis": {"url": "redis://:hunter2/x@127.0.0.1"}}, "put a password in `password`"),
        ({"redis": {"url": "redis://user:12/hunter2@127.0.0.1"}}, "put a password in `password`"),
        ({}, "a worker needs queue.kafka"),
    ],
)
def test_a_worker_names_a_mistake_and_quotes_no_password(tmp_path, queue, said):
    done = trajeval("worker", "--config", write_config(tmp_path, queue=queue))
    assert done.status == 2
    assert said in done.errors and "hunter2" not in done.errors


def test_a_kafka_receiver_needs_redis_and_a_process_of_its_own(tmp_path):
    path = write_config(tmp_path)
    config = json.loads(path.read_text())
    config["receivers"]["kafka"] = KAFKA
    config["service"]["pipelines"]["traces"]["receivers"].append("kafka")
    path.write_text(json.dumps(config))
    errors = trajeval("validate", "--config", path).errors
    assert "must be the only receiver" in errors and "needs queue.redis" in errors


def test_a_missing_client_prints_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiokafka", None)
    done = trajeval("dead-letters", "--config", write_config(tmp_path, queue={"kafka": KAFKA, "redis": REDIS}))
    assert done.status == 2
    assert 'pip install "otel-trajeval[kafka]"' in done.errors


def test_dead_letters_fails_in_one_line_without_a_broker(tmp_path):
    done = trajeval("dead-letters", "--config", write_config(tmp_path, queue={"kafka": KAFKA, "redis": REDIS}))
    assert (done.status, done.errors) == (2, "trajeval: Kafka at 127.0.0.1:1 is unreachable: connection refused\n")


@pytest.mark.parametrize("name", ["scaled.yaml", "behind-collector.yaml"])
def test_the_examples_are_valid_with_their_own_defaults(name, monkeypatch):
    monkeypatch.setenv("TRAJEVAL_HASH_KEY", "secret")
    config = load_config(CONFIG / name)
    assert config.processor.queue.kafka.topic == "trajeval.runs"
    assert config.receivers and not config.for_worker().receivers
