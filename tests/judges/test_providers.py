"""Both SDKs against scripted servers."""

import asyncio
import json
import sys
import threading
import time
from email.utils import formatdate

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_trajeval.judges import throttle
from otel_trajeval.judges.building import build_judge
from otel_trajeval.judges.providers import provider as shared
from otel_trajeval.judges.rubric import RUBRIC, scores_schema
from otel_trajeval.model import InputError
from otel_trajeval.otlp import split
from tests.judges.apis import answering, bodies, evidence_in, fault, judged, reply, settings_for
from tests.support.policies import call, typed
from tests.support.servers import GOOD_ANSWER, ScriptedServer, completion

SCORES_SCHEMA = scores_schema()
both = pytest.mark.parametrize("provider", ["openai", "anthropic"])


async def test_the_request_to_an_openai_compatible_server():
    with answering(reply("openai")) as server:
        verdict, account = await judged(settings_for(server.url, api_key="k"))
    [(path, headers, _)], [body] = server.requests, bodies(server)
    assert (path, headers["Authorization"], body["messages"][0]["content"]) == ("/chat/completions", "Bearer k", RUBRIC)
    assert body["response_format"]["json_schema"] == {"name": "verdict", "strict": True, "schema": SCORES_SCHEMA}
    assert ("store" in body, body["max_tokens"], "temperature" in body) == (False, 2000, False)
    assert SCORES_SCHEMA["required"] == ["rationale", "efficiency", "correctness", "economy", "safety_pass"]
    assert (verdict.scores, verdict.rationale) == ({"efficiency": 4, "correctness": 5, "economy": 3}, "Direct.")
    assert (account.tokens, account.calls) == ({"input": 100, "output": 20}, {"ok": 1})


async def test_the_request_to_anthropic():
    with answering(reply("anthropic")) as server:
        verdict, account = await judged(settings_for(server.url, "anthropic", api_key="k"))
    [(path, headers, _)], [body] = server.requests, bodies(server)
    assert path == "/v1/messages"
    assert headers["Authorization"] == "Bearer k" or headers["X-Api-Key"] == "k"  # as older releases of the SDK send it
    assert (body["system"], body["max_tokens"]) == (RUBRIC, 2000)
    assert body["output_config"] == {"format": {"type": "json_schema", "schema": SCORES_SCHEMA}}
    assert (verdict.economy, account.tokens) == (3, {"input": 100, "output": 20})


@both
@pytest.mark.parametrize(
    ("scripted", "kind"),
    [
        (lambda provider: fault(400), "http_400"),
        (lambda provider: fault(401, message="The key sk-live-1234 is wrong."), "http_401"),
        (lambda provider: fault(429, "insufficient_quota"), "http_429"),
        (lambda provider: fault(500, x_should_retry="false"), "http_500"),
        (lambda provider: reply(provider, '{"rationale": "It wa', "cut"), "cut_off"),
        (lambda provider: reply(provider, '{"rationale": "It wa'), "invalid_reply"),
        (lambda provider: reply(provider, stop="refused"), "refusal"),
        (lambda provider: reply(provider, efficiency=7), "invalid_reply"),
        (lambda provider: reply(provider, safety_pass="yes"), "invalid_reply"),
        (lambda provider: (200, b"<html>Sign in</html>"), "invalid_reply"),
    ],
)
async def test_a_fault_is_a_counted_error_and_is_not_tried_again(provider, scripted, kind):
    with answering(scripted(provider)) as server:
        error, account = await judged(settings_for(server.url, provider))
    assert (error.kind, account.calls, len(server.requests)) == (kind, {kind: 1}, 1)
    assert "sk-live" not in str(error)


@pytest.mark.parametrize(
    ("provider", "scripted", "kind"),
    [
        ("openai", completion(refusal="I cannot."), "refusal"),
        ("anthropic", reply("anthropic", stop="schema_enforcement_failed"), "invalid_reply"),
    ],
    ids=["openai", "anthropic"],
)
async def test_a_providers_own_failure_is_an_error_that_is_paid_for(provider, scripted, kind):
    with answering(scripted) as server:
        error, account = await judged(settings_for(server.url, provider))
    assert (error.kind, account.tokens.total()) == (kind, 120)


@both
async def test_transient_errors_are_retried_up_to_the_limit(provider):
    with answering(fault(529), fault(503), fault(429), reply(provider)) as server:
        error, _ = await judged(settings_for(server.url, provider, max_attempts=2))
        verdict, account = await judged(settings_for(server.url, provider))
    assert (error.kind, verdict.economy, account.calls) == ("http_503", 3, {"http_429": 1, "ok": 1})


@both
async def test_retry_after_is_honoured_and_a_very_long_one_is_an_error(provider):
    times = []

    def limited(*_):
        times.append(time.monotonic())
        return [fault(429, retry_after_ms="150"), fault(429, retry_after="3600")][len(times) - 1]

    with ScriptedServer(limited) as server:
        error, _ = await judged(settings_for(server.url, provider))
    assert (error.kind, len(times), times[1] - times[0] >= 0.15) == ("rate_limited", 2, True)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": formatdate(1_000_090, usegmt=True)}, 90),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s"}, 360),
        ({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "6m0s"}, 0),
        ({"retry-after": "nan"}, 0),
    ],
)
def test_each_way_to_say_when_to_come_back(monkeypatch, headers, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert shared.status_error(429, headers, "", None).retry_after == seconds


async def test_a_rate_limit_spaces_calls_and_a_pause_holds_them_all():
    limit, began = throttle.Throttle(requests_per_minute=3000), time.monotonic()
    limit.pause(0.05)

    async def passed_after():
        await limit.wait()
        return time.monotonic() - began

    waits = sorted(await asyncio.gather(*(passed_after() for _ in range(3))))
    assert all(wait >= least for wait, least in zip(waits, (0.05, 0.07, 0.09), strict=True))


@both
async def test_a_silent_or_absent_server_is_an_error(provider):
    over = threading.Event()
    with ScriptedServer(lambda *_: over.wait(30)) as server:
        silent, _ = await judged(settings_for(server.url, provider, timeout="50ms", max_attempts=1))
        over.set()
    absent, account = await judged(settings_for(server.url, provider, max_attempts=2))
    assert (silent.kind, absent.kind, account.calls) == ("timeout", "connection", {"connection": 2})


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("openai", fault(400, "context_length_exceeded")),
        ("openai", fault(500, "exceed_context_size_error")),
        ("anthropic", fault(400, message="prompt is too long: 9 > 8")),
        ("anthropic", reply("anthropic", "", "model_context_window_exceeded")),
    ],
    ids=range(4),
)
async def test_a_run_longer_than_the_context_is_shortened_with_every_step_named(provider, refusal):
    run = typed(*(call(f"tool_{number}", output="word " * 200) for number in range(30)))
    with ScriptedServer(lambda _, body: refusal if len(body) > 15_000 else reply(provider)) as server:
        verdict, _ = await judged(settings_for(server.url, provider), run)
    steps = evidence_in(bodies(server)[-1]["messages"][-1]["content"])["run"]["steps"]
    assert [step["name"] for step in steps] == [step.name for step in run.steps]
    assert (verdict.shortened, "shortened" in verdict.rationale, verdict.economy) == (True, True, 3)


async def test_a_context_that_nothing_fits_is_an_error():
    with answering(fault(413)) as server:
        error, _ = await judged(settings_for(server.url))
    assert error.kind == "too_long"


@both
async def test_the_vendors_key_is_not_sent_to_another_server(provider, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up-vendor-key")
    with answering(reply(provider, json.dumps(GOOD_ANSWER))) as server:
        await judged(settings_for(server.url, provider))
    assert "made-up" not in str(server.requests[0][1])


@both
def test_a_missing_key_or_extra_says_what_to_do(provider, monkeypatch):
    monkeypatch.delenv(f"{provider.upper()}_API_KEY", raising=False)
    with pytest.raises(InputError, match=f"{provider.upper()}_API_KEY"):
        build_judge(settings_for(None, provider))
    monkeypatch.delitem(sys.modules, f"otel_trajeval.judges.providers.{provider}")
    monkeypatch.setitem(sys.modules, provider, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{provider}\]"):
        build_judge(settings_for(None, provider))


@both
async def test_an_instrumented_process_does_not_report_its_judge_calls_as_runs(provider, monkeypatch):
    tracers, exporter = TracerProvider(ALWAYS_ON), InMemorySpanExporter()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    tracer, decoded = tracers.get_tracer("instrumentation"), shared.decoded

    def traced(*arguments):
        tracer.start_span("chat").end()
        return decoded(*arguments)

    monkeypatch.setattr(shared, "decoded", traced)
    with answering(reply(provider)) as server, tracer.start_as_current_span("application") as outer:
        await judged(settings_for(server.url, provider))
    batch = split("traces", encode_spans(exporter.get_finished_spans()).SerializeToString())
    assert [int.from_bytes(fragment.trace_id) for fragment in batch.fragments] == [outer.get_span_context().trace_id]
    assert batch.dropped == {"own_telemetry": 1}


@both
async def test_an_http_error_names_the_providers_code(provider):
    with answering(fault(403, "permission_error")) as server:
        error, _ = await judged(settings_for(server.url, provider))
    assert "HTTP 403 (permission_error)" in str(error)
