"""A real model server. The model is far too small for its scores to mean anything: this proves the protocol."""

import json
import subprocess

import pytest

from tests.services import tools
from tests.services.plugin import needing_tools
from tests.services.programs import Program, free_port
from tests.support.cli import trajeval
from tests.support.recordings import recording

pytestmark = [pytest.mark.model, pytest.mark.timeout(900)]


@pytest.fixture
def ollama(tmp_path):
    from huggingface_hub import snapshot_download

    with needing_tools():
        binary = tools.program("ollama", "Ollama")
    weights = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"], local_dir=tmp_path / "model"
    )
    port = free_port()
    environment = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(tmp_path)}
    with Program(tmp_path, port, [binary, "serve"], environment) as server:
        # With no penalty, so small a model repeats itself until it is cut off.
        # One thread, because several spin while they wait for each other on a busy machine.
        parameters = "PARAMETER repeat_penalty 1.3\nPARAMETER seed 1\nPARAMETER num_thread 1\n"
        (tmp_path / "Modelfile").write_text(f"FROM {weights}\n{parameters}")
        subprocess.run([binary, "create", "small"], cwd=tmp_path, env=environment, check=True, capture_output=True)
        yield server
        server.stop()  # gently, so that it ends the process that holds the model


def test_a_local_model_gives_a_verdict_that_meets_the_schema(ollama, tmp_path):
    judge = {"provider": "openai", "model": "small", "base_url": f"http://{ollama.address}/v1", "timeout": "10m"}
    judge["custom_questions"] = {"polite": "Was the agent polite?"}
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"processors": {"trajeval": {"judge": judge}}}))
    [verdict] = trajeval("check", recording("pydantic-ai-native/clean"), "--config", config, "--format", "json").objects
    assert verdict.get("judge_error") is None
    assert {verdict[axis] for axis in ("efficiency", "correctness", "economy")} <= {1, 2, 3, 4, 5}
    assert verdict["answers"]["polite"]["error"] is None
    assert isinstance(verdict["rationale"], str) and verdict["versions"]["judge"].startswith("openai/small@")
