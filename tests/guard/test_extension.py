"""The `guard` extension, in a real service."""

import gzip
import http.client
import json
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
