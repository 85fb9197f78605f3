"""Both paid APIs, scripted, and a judge that is pointed at one."""

import json
from contextlib import contextmanager

import msgspec

from otel_trajeval.documents import Checker, Document
from otel_trajeval.judges.judge import JudgeError
from otel_trajeval.judges.runner import JudgeRunner
from otel_trajeval.judges.settings import JudgeSettings
from tests.support.goldens import evaluator_with
from tests.support.policies import call, typed
from tests.support.servers import GOOD_ANSWER, ScriptedServer, completion

TOP_MARKS = {"efficiency": 5, "correctness": 5, "economy": 5, "safety_pass": True}
_STOPS = {"done": ("stop", "end_turn"), "cut": ("length", "max_tokens"), "refused": ("content_filter", "refusal")}


def reply(provider, text=None, stop="done", **changes):
    """It bills 100 tokens in and 20 out."""
    text = json.dumps(GOOD_ANSWER | changes) if text is None else text
    for_openai, for_anthropic = _STOPS.get(stop, (stop, stop))
    if provider == "openai":
        return completion(text, for_openai)
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
    message = {"content": [{"type": "text", "text": text}], "stop_reason": for_anthropic, "usage": usage}
    return 200, json.dumps(message).encode()


def fault(status, code="error", message="No.", **headers):
    body = json.dumps({"type": "error", "error": {"type": code, "code": code, "message": message}}).encode()
    return status, body, {name.replace("_", "-"): value for name, value in headers.items()}


@contextmanager
def answering(*replies):
    """In turn, and the last for ever."""
    with ScriptedServer(lambda *_: replies[min(len(server.requests), len(replies)) - 1]) as server:
        yield server


def settings_for(url, provider="openai", **changes):
    data = {"provider": provider, "model": "scripted", "base_url": url, "retry_interval": "1ms", **changes}
    return Checker(Document("judge", data)).require(JudgeSettings)


async def judged(settings, run=None, evaluator=None):
    """The verdict or the judge's error, and the account."""
    run, evaluator = run or typed(call("look_up"), final_answer="Done."), evaluator or evaluator_with()
    runner = JudgeRunner(settings, evaluator)
    try:
        return await runner.judge(runner.prepare(evaluator.redacted(run), evaluator.evaluate(run))), runner.account
    except JudgeError as error:
        return error, runner.account
    finally:
        await runner.close()


def bodies(server):
    return [json.loads(body) for *_, body in server.requests]


def evidence_in(text):
    assert (text.count("<"), text[:11], text[-12:]) == (2, "<evidence>\n", "\n</evidence>")
    return msgspec.json.decode(text[11:-12])
