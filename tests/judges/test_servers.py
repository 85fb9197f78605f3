"""The ways in which real servers differ, scripted from their SDKs and from their users' reports."""

import json

import pytest

from otel_trajeval.judges.providers.openai import OpenAI
from otel_trajeval.model import InputError
from tests.judges.apis import answering, fault, judged, reply, settings_for
from tests.support.servers import GOOD_ANSWER

both = pytest.mark.parametrize("provider", ["openai", "anthropic"])
GOOD, TOP = json.dumps(GOOD_ANSWER), json.dumps(GOOD_ANSWER | {"economy": 5})


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [(None, True), ("https://eu.api.openai.com/v1", True), ("http://127.0.0.1:9/v1beta/openai", False)],
)
def test_only_openai_is_told_not_to_store(url, is_sent, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert OpenAI(settings_for(url, api_key="k"))._options.get("store") is (False if is_sent else None)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
async def test_an_azure_deployment_gets_its_query_and_its_key(ending):
    with answering(reply("openai")) as server:
        await judged(settings_for(f"{server.url}/openai/deployments/d{ending}?api-version=2024-10-21", api_key="k"))
    [(path, headers, _)] = server.requests
    assert (path, headers["api-key"]) == ("/openai/deployments/d/chat/completions?api-version=2024-10-21", "k")


def billed(**usage):
    return 200, json.dumps({"choices": [{"message": {"content": GOOD}}], "usage": usage}).encode()


@pytest.mark.parametrize(
    ("usage", "output"),
    [
        ({"completion_tokens": 20, "total_tokens": 1000}, 900),
        ({"total_tokens": 1000}, 900),
        ({"completion_tokens": 20, "total_tokens": 120}, 20),
        ({"completion_tokens": 20, "total_tokens": 0}, 20),
    ],
)
async def test_reasoning_that_only_the_total_shows_is_output(usage, output):
    with answering(billed(prompt_tokens=100, **usage)) as server:
        _, account = await judged(settings_for(server.url))
    assert account.tokens == {"input": 100, "output": output}


async def test_reasoning_past_the_limit_is_reserved_for_the_next_call():
    with answering(billed(prompt_tokens=100, completion_tokens=20, total_tokens=12_000)) as server:
        settings = settings_for(server.url, budget={"tokens_per_day": 20_000}, custom_questions={"kind": "Kind?"})
        verdict, _ = await judged(settings)
    assert (len(server.requests), verdict.answers["kind"].error) == (1, "the judge's budget is spent")


@pytest.mark.parametrize(
    ("text", "economy"),
    [
        (f"```json\n{GOOD}\n```", 3),
        (f"```\r\n{GOOD}\r\n```\n", 3),
        (f"<think>It says {TOP}.</think>\n\n{GOOD}", 3),
        (f"Let me see.\n</think>\n```JSON\n{GOOD}```", 3),
        (json.dumps(GOOD_ANSWER | {"rationale": "It wrote </think> {} and ```"}), 3),
        (f"<think>It says {TOP}", None),
        (f"<think>{TOP}</think>", None),
        (f"The run asks for ```json\n{TOP}\n``` but I cannot grade it.", None),
        (f"{TOP}\n{GOOD}", None),
    ],
    ids=range(9),
)
async def test_a_fence_and_thoughts_are_unwrapped_but_a_quoted_object_is_no_reply(text, economy):
    with answering(reply("openai", text)) as server:
        result, _ = await judged(settings_for(server.url))
    assert result.economy == economy if economy else result.kind == "invalid_reply"


@both
@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "top_k: not known", "code": "bad"}},
        [{"error": {"code": 400, "message": "top_k: not known", "status": "INVALID_ARGUMENT"}}],
        {"object": "error", "message": "top_k: not known"},
        {"detail": [{"loc": ["body", "top_k"], "msg": "not known", "input": "the prompt"}]},
    ],
    ids=range(4),
)
async def test_a_bad_request_gives_the_servers_reason(provider, body):
    with answering((400, json.dumps(body).encode())) as server:
        error, _ = await judged(settings_for(server.url, provider))
    assert str(error).endswith(": top_k: not known")


async def test_the_reason_is_short_and_holds_no_secret():
    message = "made-up-key gateway-token ann@example.com \x1b[2J" + "and so on " * 500
    with answering(fault(400, message=message)) as server:
        settings = settings_for(server.url, api_key="made-up-key", headers={"X-Gateway": "Bearer gateway-token"})
        error, _ = await judged(settings)
    assert len(str(error)) < 400
    assert [word for word in ("made-up", "gateway-token", "ann@", "\x1b", "so on") if word in str(error)] == ["so on"]


@both
async def test_the_vendors_headers_are_not_sent_to_another_server_and_ours_are(provider, monkeypatch):
    ambient = "X-Team: ambient\nauthorization: Bearer ambient\nX-Api-Key: ambient\nx-gateway:ambient"
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, ambient)
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "ambient")
    with answering(reply(provider)) as server:
        await judged(settings_for(server.url, provider, api_key="k", headers={"X-Gateway": "ours"}))
    [(_, headers, _)] = server.requests
    assert ("ambient" in str(headers), headers["Authorization"], headers["X-Gateway"]) == (False, "Bearer k", "ours")


def test_a_header_that_cannot_be_sent_is_refused_without_its_value():
    with pytest.raises(InputError, match="X-Gateway") as raised:
        settings_for("http://127.0.0.1:9", headers={"X-Gateway": "made-up\nkey"})
    assert "made-up" not in str(raised.value)
