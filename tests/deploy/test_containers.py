"""No container is started: the tools check the files, and their configurations run as plain processes."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml

from otel_trajeval.cli.options import service_settings
from otel_trajeval.history import Filter, History
from tests.console.client import fetch
from tests.deploy import image
from tests.deploy.image import DEPLOY
from tests.service.test_collector import SAFE, UNSAFE, run_agents
from tests.services import programs
from tests.support.outside import POLICY
from tests.support.service import write_config

SECRETS = {"TRAJEVAL_TOKEN": "a-token", "TRAJEVAL_HASH_KEY": "a-key"}


def collector(folder, snippet, **environment):
    folder.mkdir()
    own = (DEPLOY / "collector/receiver.yaml").read_text()
    own = own.replace("0.0.0.0:4317", "${env:COLLECTOR_OTLP}").replace("0.0.0.0:4318", "127.0.0.1:0")
    (folder / "own.yaml").write_text(own)
    return programs.Collector(folder, "own.yaml", environment, [DEPLOY / "collector" / snippet])


@pytest.mark.slow
@pytest.mark.parametrize(("file", "processes"), [("compose.yaml", 1), ("compose.scaled.yaml", 4)])
def test_compose_accepts_the_file(program, file, processes):
    command = [program("docker-compose"), "-f", DEPLOY / file, "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env=os.environ | SECRETS))["services"].values()
    assert sum("build" in service for service in services) == processes
    for service in (service for service in services if "build" in service and processes > 1):
        [shared] = [mount["target"] for mount in service["volumes"] if mount["source"] == "history"]
        assert shared == service["environment"]["TRAJEVAL_HISTORY"] and shared in image.DOCKERFILE
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}
    assert [port["target"] for service in services for port in service.get("ports", ())].count(8470) == 1
    mounts = [mount for service in services for mount in service.get("volumes", ()) if mount["type"] == "bind"]
    assert all(Path(mount["source"]).is_dir() and mount["read_only"] for mount in mounts)


@pytest.mark.slow
def test_kustomize_builds_whole_pods(program):
    built = list(yaml.safe_load_all(subprocess.check_output([program("kubectl"), "kustomize", DEPLOY / "kubernetes"])))
    named = {(each["kind"], each["metadata"]["name"]): each for each in built}
    for name in ("trajeval-receiver", "trajeval-worker"):
        spec, service = named["StatefulSet", name]["spec"], named["Service", name]["spec"]
        pod = spec["template"]["spec"]
        [container] = pod["containers"]
        assert (service["clusterIP"], service["selector"]) == ("None", spec["template"]["metadata"]["labels"])
        assert [str(pod["securityContext"]["runAsUser"])] == image.instruction("USER")
        assert container.keys() >= {"livenessProbe", "readinessProbe", "resources"}
        assert {port["containerPort"] for port in container["ports"]} >= {port["port"] for port in service["ports"]}
        volumes = [*pod["volumes"], *(claim["metadata"] for claim in spec["volumeClaimTemplates"])]
        assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in volumes}
        maps = [volume["configMap"] for volume in volumes if "configMap" in volume]
        assert all(("ConfigMap", each["name"]) in named for each in [*maps, container["envFrom"][0]["configMapRef"]])
    template, service = (
        named["Deployment", "trajeval-console"]["spec"]["template"],
        named["Service", "trajeval-console"],
    )
    [container] = template["spec"]["containers"]
    assert (service["spec"]["selector"], container["args"][0]) == (template["metadata"]["labels"], "console")
    assert ("ConfigMap", container["envFrom"][0]["configMapRef"]["name"]) in named


@pytest.mark.slow
def test_the_health_check_tells_a_running_service_from_a_stopped_one(tmp_path):
    *_, script = json.loads(image.instruction("HEALTHCHECK")[0].partition("CMD ")[2])
    with image.start(tmp_path, "single.yaml") as service:
        command = [sys.executable, "-c", script.replace("127.0.0.1:13133", service.addresses["Health check"])]
        assert subprocess.run(command).returncode == 0
    assert subprocess.run(command, capture_output=True).returncode == 1


@pytest.mark.services
@pytest.mark.timeout(900)
def test_one_process_behind_a_collector(collector_binary, tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(POLICY))
    with (
        image.start(tmp_path / "backend", "single.yaml") as backend,
        image.start(
            tmp_path / "one",
            "single.yaml",
            policy=tmp_path / "policy.yaml",
            TRAJEVAL_SAMPLING="0",
            TRAJEVAL_TRACE_EXPORTERS="[otlp_grpc/traces]",
            TRAJEVAL_TRACE_BACKEND=backend.addresses["OTLP gRPC"],
        ) as service,
        collector(tmp_path / "c", "one-process.yaml", TRAJEVAL_ENDPOINT=service.addresses["OTLP gRPC"]) as front,
    ):
        run_agents(front.address, service)
        service.wait_for(lambda: service.total("trajectory_runs_total") == SAFE + UNSAFE, "the runs")
        backend.wait_for(lambda: backend.total("trajeval_spans_received_total") == 2 * UNSAFE, "the kept traces")


@pytest.mark.services
@pytest.mark.timeout(900)
def test_a_receiver_and_a_worker_behind_a_collector(collector_binary, fleet, object_store):
    shared = {"KAFKA_BROKER": fleet.kafka.address, "REDIS_URL": fleet.redis.url, "TRAJEVAL_SAMPLING": "100", **SECRETS}
    shared |= {"policy": fleet.folder / "policy.yaml", "queue": f"topic: '{fleet.topic}', group_id: '{fleet.topic}', "}
    bucket = object_store.history()
    shared |= {f"AWS_{key.upper()}": value for key, value in object_store.KEYS.items()}
    shared |= {"TRAJEVAL_HISTORY": bucket["location"], "AWS_ENDPOINT_URL": bucket["s3"]["endpoint"]}
    for command in ("serve", "worker"):
        fleet.members[command] = image.start(fleet.folder / command, "scaled.yaml", command, **shared)
    receiver, worker = fleet.members.values()
    host, port = receiver.addresses["OTLP gRPC"].split(":")
    with collector(fleet.folder / "c", "replicas.yaml", TRAJEVAL_HOST=host, TRAJEVAL_PORT=port, **SECRETS) as front:
        run_agents(front.address, receiver)
        fleet.wait_for(lambda: worker.total("trajectory_economy_count") == SAFE, "the verdicts")
    assert receiver.total("trajectory_safety_failures_total") == UNSAFE
    history = History(service_settings(write_config(fleet.folder, history=bucket)).history)
    query = "SELECT count(*), count(economy) FILTER (status = 'pass'), count(*) FILTER (status = 'fail') FROM runs"
    fleet.wait_for(lambda: history.sql(Filter(), query) == [(SAFE + UNSAFE, SAFE, UNSAFE)], "the worker's scores")
    console = fleet.members["console"] = image.start(fleet.folder / "console", "scaled.yaml", "console", **shared)
    ask = partial(fetch, console.addresses["Console"], Authorization="Bearer a-token")
    assert fetch(console.addresses["Console"]).status == 401
    overview = json.loads(ask().text)
    assert (overview["totals"]["runs"], overview["totals"]["unsafe"]) == (SAFE + UNSAFE, UNSAFE)
    trace_id = overview["groups"][0]["examples"][0]["id"]
    subject = json.loads(ask(f"/api/run?id={trace_id}").text)["actions"][0]["subject"]
    mark = json.dumps({"id": trace_id, "subject": subject, "label": "right"})
    assert ask("/api/marks", mark, Content_Type="application/json").status == 200
    assert json.loads(ask("/api/marks").text)["checks"][0]["right"] == 1
