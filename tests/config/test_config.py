from pathlib import Path

import pytest

from otel_trajeval.config.loading import load_config
from tests.support.cli import trajeval

ROOT = Path(__file__).parent.parent.parent
PIPELINE = """
receivers: {otlp: {protocols: {grpc: }}}
service: {pipelines: {traces: {receivers: [otlp], processors: [trajeval]}}}
"""


def load(tmp_path, processor):
    (tmp_path / "c.yaml").write_text(f"{PIPELINE}processors:\n  trajeval:\n    {processor}\n")
    return load_config(tmp_path / "c.yaml")


def test_the_default_configuration_is_valid_and_listens_on_loopback():
    assert trajeval("validate", "--config", ROOT / "config" / "default.yaml").status == 0
    assert {endpoint.host for endpoint in load_config(ROOT / "config" / "default.yaml").endpoints} == {"localhost"}


def test_every_mistake_is_reported_at_once_with_its_line_and_the_nearest_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.yaml").write_text("agents:\n  faq: {tool: [a]}\nchecks:\n  unauthorized_tool: off\n")
    Path("c.yaml").write_text("""\
receivers:
  otlp:
    protocols:
      grpc: {endpont: localhost:4317}
processors:
  trajeval:
    policy: policy.yaml
    assembly: {settle: 10}
    sampling: {percentage: 200}
    judge: {provider: openai}
exporters:
  promethus:
  file:
service:
  pipelines:
    traces: {receivers: [otpl], processors: [trajeval]}
""")
    done = trajeval("validate", "--config", "c.yaml")
    assert done.status == 2
    assert done.errors.replace("trajeval: c", "c").replace("trajeval: p", "p").splitlines() == [
        "c.yaml:4: receivers.otlp.protocols.grpc.endpont: unknown key 'endpont'; did you mean 'endpoint'?",
        "c.yaml:8: processors.trajeval.assembly.settle: expected a duration such as 500ms, 10s, 5m or 1h30m, got 10",
        "c.yaml:9: processors.trajeval.sampling.percentage: expected float <= 100.0, got 200",
        "c.yaml:10: processors.trajeval.judge: provider openai needs a model",
        "c.yaml:12: exporters.promethus: unknown exporter type 'promethus'; did you mean 'prometheus'?",
        "c.yaml:13: exporters.file: missing key 'path'",
        "policy.yaml:2: agents.faq.tool: unknown key 'tool'; did you mean 'tools'?",
        "policy.yaml:4: checks.unauthorized_tool: unknown check 'unauthorized_tool'; did you mean 'unauthorised_tool'?",
        "c.yaml:16: service.pipelines.traces.receivers[0]: unknown receiver 'otpl'; did you mean 'otlp'?",
    ]


def test_the_environment_is_expanded_as_the_collector_does(tmp_path, monkeypatch):
    monkeypatch.setenv("RATE", "4.5")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)
    salt = "${env:EMPTY:-a}|${env:UNSET:-b}|$${env:RATE}"
    sampling = load(tmp_path, f'sampling: {{percentage: "${{env:RATE}}", salt: "{salt}"}}').processor.sampling
    assert (sampling.percentage, sampling.salt) == (4.5, "|b|${env:RATE}")


def test_paths_are_relative_to_the_file_and_durations_are_go_s(tmp_path):
    processor = load(tmp_path, "assembly: {settle: 1m30.5s}").processor
    assert (processor.storage, processor.assembly.settle) == (tmp_path / ".trajeval", 90.5)
    assert load(tmp_path, "storage: data").processor.storage == tmp_path / "data"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a traces pipeline"),
        ("- a", "expected a mapping, got a list"),
        ("a: 1\na: 2", "c.yaml:2: not valid YAML: key 'a' appears twice"),
        ("receivers:\n\totlp:", "c.yaml:2: not valid YAML"),
        ("a: " + "[" * 500, "nested more than 100 deep"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)), "aliases expand"),
        ("a: &a [*a]", "aliases expand"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    done = trajeval("validate", "--config", tmp_path / "c.yaml")
    assert done.status == 2
    assert cause in done.errors
