"""The `guard` extension, in a real service."""

import gzip
import http.client
import json
import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import yaml

from otel_trajeval.config.loading import load_config
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.model import InputError
from tests.guard.manual import POLICY, snippet
from tests.support.certificates import Certificates
from tests.support.service import write_config

EXAMPLE = snippet("Over HTTP", "json").encode()


SLOW_CHECK = """
import re
from pathlib import Path
from otel_trajeval.checks import Settings, check

@check("state", "critical", beforehand=True)
def slow(run, settings: Settings):
    for call in run.judged:
        Path(__file__).with_name(call.tool).touch()
        while call.tool.startswith("spin"):
            len("")
        if call.tool == "backtrack":
            re.match("(a+)+b", "a" * 100)
    return ()
"""


def configure(folder, policy, **guard):
    path = write_config(folder, policy=policy, policy_reload_interval="100ms", limiter={"limit_mib": 4000})
    config, example = json.loads(path.read_text()), yaml.safe_load(snippet("Over HTTP", "yaml"))
    config["extensions"] = {"guard": {"endpoint": "127.0.0.1:0", **guard}, "bearertokenauth": {"token": "right"}}
    config["service"]["extensions"] = [*example["service"]["extensions"], "bearertokenauth"]
    path.write_text(json.dumps(config))
    return path


def post(address, body, headers=None, tls=None):
    connection = http.client.HTTPSConnection(address, context=tls) if tls else http.client.HTTPConnection(address)
    with closing(connection):
        connection.request("POST", "/v1/decide", body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def test_an_unknown_authenticator_is_refused_at_load(tmp_path):
    with pytest.raises(InputError, match=r"extensions\.guard\.auth"):
        load_config(configure(tmp_path, {}, auth={"authenticator": "nobody"}))


@pytest.mark.slow
def test_tls_tokens_and_size_limits(tmp_path):
    keys, token = Certificates(tmp_path), {"Authorization": "Bearer right"}
    settings = {"tls": keys.server, "auth": {"authenticator": "bearertokenauth"}, "max_request_body_size": 1000}
    tls = ssl.create_default_context(cafile=keys.ca_file)
    zipped = token | {"Content-Encoding": "gzip"}
    with ServiceProcess(configure(tmp_path, yaml.safe_load(POLICY), **settings)) as service:
        address = service.addresses["Guard"]
        status, answer = post(address, gzip.compress(EXAMPLE), zipped, tls)
        assert (status, answer["action"], answer["findings"][0]["check"]) == (200, "deny", "missing_prerequisite")
        assert "get_order" in answer["message"]
        for expected, body, headers in [
            (401, EXAMPLE, {}),
            (401, EXAMPLE, {"Authorization": "Bearer wrong"}),
            (400, b'{"run": []}', token),
            (400, EXAMPLE, zipped),
            (413, gzip.compress(EXAMPLE + b" " * 1000), zipped),
            (415, EXAMPLE, token | {"Origin": "https://page.example"}),
        ]:
            status, answer = post(address, body, headers, tls)
            assert (status, list(answer)) == (expected, ["error"])
        service.wait_for(lambda: service.total("trajeval_guard_refused_total") == 6, "the refusals to be counted")
        assert service.total("trajeval_guard_decisions_total", action="deny") == 1
        assert service.total("trajeval_guard_findings_total", check="missing_prerequisite") == 1
        assert service.total("trajeval_guard_duration_seconds_count") == 1


@pytest.mark.slow
def test_it_answers_while_the_service_is_frozen_follows_the_policy_and_is_restarted(tmp_path):
    policy = {"limits": [{"name": "few", "tool": "issue_refund", "window": "1h", "max": 3}]}
    with ServiceProcess(configure(tmp_path, policy)) as service:

        def action(_=None):
            return post(service.log.rpartition("Guard on ")[2].split()[0], EXAMPLE)[1]["action"]

        def child():
            [found] = [
                one for one in psutil.Process(service.process.pid).children() if "guard" in " ".join(one.cmdline())
            ]
            return found

        service.process.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(action, range(8))) == ["allow"] * 3 + ["deny"] * 5
        service.process.send_signal(signal.SIGCONT)

        child().kill()
        service.wait_for(lambda: service.log.count("Guard on ") == 2, "the guard to start again")
        assert action() == "deny"
        (tmp_path / "policy.yaml").write_text(json.dumps(policy | {"enforce": []}))
        service.wait_for(lambda: action() == "allow", "the new policy")

        last = child()
        assert service.stop() == 0
        assert not last.is_running()
        assert "Traceback" not in service.log


@pytest.mark.slow
def test_a_slow_decision_is_stopped_at_its_budget_and_holds_up_no_other(tmp_path, monkeypatch):
    folder = tmp_path / "installed"
    (folder / "slow-1.dist-info").mkdir(parents=True)
    (folder / "slow.py").write_text(SLOW_CHECK)
    (folder / "slow-1.dist-info/METADATA").write_text("Name: slow\nVersion: 1\n")
    (folder / "slow-1.dist-info/entry_points.txt").write_text("[otel_trajeval.checks]\nslow = slow:slow\n")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    policy = {"guard": {"on_error": "deny"}, "checks": {"slow": {"time_budget": "6s"}}}
    policy["services"] = {"hasty": {"checks": {"slow": {"time_budget": "250ms"}}}}
    with ServiceProcess(configure(tmp_path, policy)) as service, ThreadPoolExecutor(3) as pool:

        def ask(tool, name="patient"):
            body = json.dumps({"run": {"steps": [], "service": name}, "call": {"name": tool}})
            answer = post(service.addresses["Guard"], body)[1]
            return answer["action"], "time_budget" in answer["message"]

        assert ask("backtrack", "hasty") == ("deny", True)
        slow = [pool.submit(ask, f"spin{number}") for number in range(3)]
        service.wait_for(lambda: len([*folder.glob("spin*")]) == 3, "the slow decisions to begin")
        assert ask("look") == ("allow", False)
        assert not any(one.done() for one in slow)
        assert [one.result() for one in slow] == [("deny", True)] * 3
        assert service.stop() == 0
        assert "Traceback" not in service.log
