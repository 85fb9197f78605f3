import re

import pytest

from otel_trajeval import __version__
from otel_trajeval.demo.process import ServiceProcess
from tests.support.cli import trajeval
from tests.support.recordings import recording


def test_the_starter_is_valid_and_so_are_its_commented_examples(tmp_path):
    folder = tmp_path / "new folder"
    assert f"--config '{folder}/trajeval.yaml'" in trajeval("init", folder).output
    assert trajeval("validate", "--config", folder / "trajeval.yaml").status == 0
    policy, unsafe = folder / "policy.yaml", recording("pydantic-ai-native/unauthorised")
    assert trajeval("check", unsafe, "--policy", policy).status == 0
    policy.write_text(re.sub(r"(?m)^#(?! \S)", "", policy.read_text()))
    assert "unauthorised_tool" in trajeval("check", unsafe, "--policy", policy).output


def test_it_replaces_nothing_unless_told_to(tmp_path):
    (tmp_path / "policy.yaml").write_text("mine")
    done = trajeval("init", tmp_path)
    assert (done.status, [path.name for path in tmp_path.iterdir()]) == (2, ["policy.yaml"])
    assert "policy.yaml exists; add --force" in done.errors
    assert "cannot write in" in trajeval("init", tmp_path / "policy.yaml").errors
    assert trajeval("init", tmp_path, "--force").status == 0
    assert "budgets" in (tmp_path / "policy.yaml").read_text()


@pytest.mark.slow
def test_the_steps_that_it_prints_lead_to_a_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = re.findall(r"^  trajeval (.*)", trajeval("init").output, re.M)
    assert printed[0] == "serve --config trajeval.yaml"
    ports = dict.fromkeys(["TRAJEVAL_GRPC", "TRAJEVAL_HTTP", "TRAJEVAL_PROMETHEUS"], "127.0.0.1:0")
    with ServiceProcess(tmp_path / "trajeval.yaml", environment=ports) as service:
        trajeval("replay", recording("pydantic-ai-native/refund"), "--endpoint", service.addresses["OTLP gRPC"])
        assert service.stop() == 0
    assert [trajeval(*command.split()).status for command in printed[1:]] == [0, 0]
    assert "issue_refund" in (tmp_path / "policy.yaml").read_text()
    assert trajeval("validate", "--config", "trajeval.yaml").status == 0


def test_version():
    assert trajeval("--version").output == f"trajeval {__version__} (not compiled)\n"


@pytest.mark.parametrize(("typed", "offered"), [("doc", "doctor"), ("check --pol", "--policy")])
def test_the_shell_completes_commands_and_options(monkeypatch, typed, offered):
    monkeypatch.setenv("_TRAJEVAL_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"trajeval {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert trajeval().output.split() == [f"plain,{offered}"]
