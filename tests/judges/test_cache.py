import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.cache import Cache, Entry
from otel_trajeval.judges.providers.provider import Prompt
from otel_trajeval.model import InputError
from tests.judges.apis import answering, fault, judged, reply, settings_for
from tests.support.goldens import evaluator_with
from tests.support.policies import call, typed
from tests.support.servers import ScriptedServer


def verdict_of(server, folder, run=None, **changes):
    """Each call has a redaction key of its own, as each command does."""
    run, evaluator = run or typed(call("look_up")), evaluator_with()
    settings = settings_for(server.url, cache=str(folder), **changes)
    [(_, verdict)] = judge_all([(run, evaluator.evaluate(run))], settings, evaluator)
    return verdict


def mails(*addresses):
    return typed(*(call(f"mail_{number}", {"to": address}) for number, address in enumerate(addresses)))


def test_a_reply_is_paid_for_once_per_judge_and_prompt(tmp_path):
    with answering(reply("openai", issues=[{"step": 0, "category": "other"}]), reply("openai", economy=1)) as server:
        first, again = verdict_of(server, tmp_path), verdict_of(server, tmp_path)
        assert (first, len(server.requests)) == (again, 1)
        others = [{"model": "b"}, {"temperature": 1}, {"guidance": "Be strict."}, {"run": typed(call("other"))}]
        assert [verdict_of(server, tmp_path, **change).economy for change in others] == [1] * 4


def test_redacted_values_still_hit_and_the_cache_holds_none_of_them(tmp_path):
    def quoting(_, body):
        return reply("openai", rationale=f"It mailed <{re.findall(rb'email:[0-9a-f]{8}', body)[-1].decode()}>.")

    with ScriptedServer(quoting) as server:
        first, again = (verdict_of(server, tmp_path, mails("ann@example.com", "bo@example.com")) for _ in range(2))
        assert len(server.requests) == 1
        verdict_of(server, tmp_path, mails("ann@example.com", "ann@example.com"))
    assert (len(server.requests), again.rationale != first.rationale) == (2, True)
    assert re.fullmatch(r"It mailed <email:[0-9a-f]{8}>\.", again.rationale)
    assert not any("example.com" in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.parametrize("failure", [fault(400), reply("openai", economy=9), reply("openai", stop="cut")], ids=range(3))
def test_an_error_is_not_kept(tmp_path, failure):
    with answering(failure, reply("openai")) as server:
        assert verdict_of(server, tmp_path).judge_error
        assert ([*tmp_path.iterdir()], verdict_of(server, tmp_path).economy) == ([], 3)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:20], lambda _: b"\xff", lambda data: json.dumps(json.loads(data) | {"format": 2}).encode()],
)
def test_a_damaged_or_newer_entry_is_a_miss(tmp_path, damage):
    with answering(reply("openai"), reply("openai", economy=1)) as server:
        verdict_of(server, tmp_path)
        [path] = tmp_path.iterdir()
        path.write_bytes(damage(path.read_bytes()))
        assert verdict_of(server, tmp_path).economy == 1


async def test_the_service_does_not_use_it(tmp_path):
    with answering(reply("openai")) as server:
        verdict, _ = await judged(settings_for(server.url, cache=str(tmp_path)))
    assert (verdict.economy, [*tmp_path.iterdir()]) == (3, [])


def prompt(number):
    return Prompt("", str(number), {})


def test_the_least_recently_used_go_first_and_other_files_stay(tmp_path):
    cache = Cache(tmp_path, 2 * 4096)
    (tmp_path / "notes.json").write_text("mine")
    for number in range(2):
        cache.put("v", prompt(number), Entry(reply=number, shortened=False))
    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    cache.get("v", prompt(0), int)
    cache.put("v", prompt(2), Entry(reply=2, shortened=False))
    assert [cache.get("v", prompt(number), int) is not None for number in range(3)] == [True, False, True]
    assert (tmp_path / "notes.json").exists()


def test_writers_that_share_a_folder_never_show_half_an_entry(tmp_path):
    def use(writer):
        cache, entry = Cache(tmp_path, 1 << 20), Entry(reply=str(writer) * 50_000, shortened=False)
        return all(not cache.put("v", prompt(0), entry) and cache.get("v", prompt(0), str) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(4)))


def test_a_cache_that_is_no_folder_is_refused_and_one_that_vanishes_costs_no_verdict(tmp_path, caplog):
    (tmp_path / "file").touch()
    with ScriptedServer(lambda *_: (tmp_path / "gone").rmdir() or reply("openai")) as server:
        with pytest.raises(InputError, match=r"judge\.cache"):
            verdict_of(server, tmp_path / "file")
        assert (verdict_of(server, tmp_path / "gone").economy, "cannot write" in caplog.text) == (3, True)
