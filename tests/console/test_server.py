import json
import re
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from otel_trajeval.demo.process import ServiceProcess
from tests.console.client import fetch, write_console_config
from tests.support import outside, spans
from tests.support.certificates import Certificates
from tests.support.cli import trajeval
from tests.support.service import CLOSE_WHOLE, Service, export, write_config

pytestmark = pytest.mark.slow


def unsafe_run(number):
    return spans.request(*(span for part in outside.run_of(number, "wipe") for span in part))


def query_processes(service):
    found = []
    for child in psutil.Process(service.process.pid).children():
        with suppress(psutil.Error):
            found += [child] * ("otel_trajeval.console.child" in child.cmdline())
    return found


def test_it_answers_only_its_own_hosts_and_its_own_page(tmp_path):
    settings = {"external_url": "https://ops.example.com/trajeval", "allowed_hosts": ["console.internal"]}
    with ServiceProcess(write_console_config(tmp_path, console=settings), "console") as console:
        address = console.addresses["Console"]
        for host in ("localhost:9999", "[::1]:8470", "OPS.example.com", "console.internal:80"):
            assert fetch(address, "/", Host=host).status == 200, host
        for host in ("other.example", "localhost.other.example", "other.example@localhost", "192.0.2.1", "[", ""):
            assert fetch(address, "/", Host=host).status in (400, 403), host
        for origin in ("https://other.example", "null", "http://127.0.0.1:1", "http://ops.example.com"):
            assert fetch(address, Origin=origin).status == 403, origin
        assert fetch(address, Sec_Fetch_Site="same-site").status == 403
        page = fetch(address, "/", Sec_Fetch_Site="cross-site")  # a link in an alert
        assert page.status == 200
        for directive in ("default-src 'none'", "connect-src 'self'", "frame-ancestors 'none'", "script-src 'sha256-"):
            assert directive in page.headers["Content-Security-Policy"]
        assert fetch(address, "/api/marks", b"{}", Content_Type="text/plain").status == 415
        assert fetch(address, "/api/marks", b" " * 70_000, Content_Type="application/json").status == 413
        assert (fetch(address, method="DELETE").status, fetch(address, "/config.yaml").status) == (405, 404)
        assert query_processes(console) == []
        for origin in (address, "https://ops.example.com"):
            assert fetch(address, "/api/marks?tenant=%ff%00", Origin=origin).status == 200
        (child,) = query_processes(console)
        assert (console.stop(), child.is_running()) == (0, False)


def test_it_takes_tls_and_refuses_a_client_with_no_token(tmp_path):
    keys = Certificates(tmp_path)
    path = write_console_config(tmp_path, console={"tls": keys.server, "auth": {"authenticator": "bearertokenauth"}})
    config = json.loads(path.read_text()) | {"service": {"extensions": ["bearertokenauth"]}}
    config["extensions"]["bearertokenauth"] = {"tokens": ["first", "second"]}
    path.write_text(json.dumps(config))
    with ServiceProcess(path, "console") as console:
        address, context = console.addresses["Console"], ssl.create_default_context(cafile=keys.ca_file)
        for view in ("/", "/api/marks", "/api/run?id=1", "/api/labels.zip", "/api/marks?token=first"):
            for headers in ({}, {"Authorization": "Bearer third"}):
                assert fetch(address, view, context=context, **headers).status == 401
        assert fetch(address, "/api/marks", b"{}", context, Content_Type="application/json").status == 401
        assert query_processes(console) == []
        assert fetch(address, "/api/marks", context=context, Authorization="Bearer second").status == 200


def test_two_services_that_never_named_a_console_both_start_and_link_to_their_own(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    with Service(tmp_path / "a") as first, Service(tmp_path / "b", policy=outside.POLICY, processes=2) as second:
        address = second.addresses["Console"]
        assert address != first.addresses["Console"]
        assert "the console takes a free port" in first.log + second.log
        second.grpc(unsafe_run(1))
        (event,) = second.wait_for(lambda: second.events("unauthorised_tool"), "the finding")
        assert event["trajeval.console.url"] == f"{address}/#/run/{spans.trace_hex(1)}"
        # At once, although history is written only every ten seconds.
        assert json.loads(fetch(address, "/api/run?id=1").text)["findings"][0]["check"] == "unauthorised_tool"


def test_a_port_that_was_asked_for_must_be_free(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = trajeval(
            "console", "--config", write_console_config(tmp_path, console={"endpoint": f"127.0.0.1:{port}"})
        )
    assert (done.status, f"port {port} is in use" in done.errors) == (2, True)


def test_a_stuck_query_holds_up_no_intake_and_its_process_comes_and_goes(tmp_path):
    path = write_config(tmp_path, policy=outside.POLICY, assembly=CLOSE_WHOLE)
    config = json.loads(path.read_text())
    config["extensions"] = {"console": {"endpoint": "127.0.0.1:0", "idle_timeout": "3s"}}
    config["service"]["extensions"] = ["console"]
    path.write_text(json.dumps(config))
    with ServiceProcess(path) as service, ThreadPoolExecutor(1) as pool:
        address = service.addresses["Console"]
        assert query_processes(service) == []
        waiting = pool.submit(fetch, address)
        (child,) = service.wait_for(lambda: query_processes(service), "the query process")
        child.suspend()
        try:
            export(service.addresses["OTLP gRPC"], unsafe_run(1))
            service.wait_for(lambda: service.total("trajectory_safety_failures_total"), "the verdict")
            assert not waiting.done()
        finally:
            child.kill()
        assert (waiting.result().status, "was stopped" in waiting.result().text) == (503, True)
        assert fetch(address, "/api/run?id=1").status == 200
        service.wait_for(lambda: not query_processes(service), "the idle process to end")


def test_the_demo_stays_up_to_show_its_runs_and_its_change():
    command = [sys.executable, "-u", "-m", "otel_trajeval", "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            address = next(found[1] for line in demo.stdout if (found := re.search(r"console is at (\S+)/#", line)))
            assert json.loads(fetch(address, "/api/overview?period=30d").text)["totals"]["unsafe"]
            assert json.loads(fetch(address, "/api/noticed").text)["notices"]
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.terminate()
    assert (demo.returncode, psutil.wait_procs(children, 30)[1]) == (0, [])
