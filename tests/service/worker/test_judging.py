"""The judge inside a real `serve`."""

import json
import re

import pytest

from tests.judges.apis import fault, reply
from tests.support import spans
from tests.support.cli import trajeval
from tests.support.outside import run_of
from tests.support.servers import ScriptedServer
from tests.support.service import Service

pytestmark = pytest.mark.slow


def send(service, *numbers, **options):
    service.grpc(spans.request(*(span for number in numbers for part in run_of(number, **options) for span in part)))


def start(folder, server, **judge):
    (folder / "goldens").mkdir(exist_ok=True)
    steps = [{"kind": "tool_call", "name": "look_up"}]
    (folder / "goldens" / "a.json").write_text(json.dumps({"task_id": "errand", "steps": steps}))
    judge = {"provider": "openai", "model": "m", "base_url": server.url, **judge}
    policy = {"agents": {"helper": {"tools": ["look_up", "wander"]}}}
    return Service(folder, policy=policy, goldens="goldens", sampling={"percentage": 100}, judge=judge)


def test_errors_are_counted_and_stay_out_of_every_average(tmp_path):
    faults = [fault(400), reply("openai", "{", "cut"), reply("openai", stop="refused"), reply("openai", economy=7)]

    def scripted(_, body):
        return dict(enumerate(faults, 1)).get(int(re.search(rb"errand-(\d+)", body)[1]), reply("openai"))

    with ScriptedServer(scripted) as server, start(tmp_path, server, price={"input": 1, "output": 10}) as service:
        send(service, *range(1, 7))
        send(service, 7, 8, tool="wander")
        service.wait_total("trajeval_judge_errors_total", 4)
        service.wait_total("trajectory_economy_count", 4, judge="openai/m")
        assert (service.total("trajectory_economy_sum"), service.total("trajectory_economy_p50")) == (12, 3)
        assert service.total("trajectory_no_golden_ratio") == 0.25
        assert service.total("trajeval_judge_tokens_total") == 7 * 120
        assert service.total("trajeval_judge_cost_total") == pytest.approx(7 * 300 / 1e6)
        [event, *_] = service.wait_for(lambda: service.events("trajectory"), "an event")
        assert all(event[f"trajeval.version.{part}"] for part in ("policy", "goldens", "rubric", "judge", "prompt"))

        config = tmp_path / "config.yaml"
        assert trajeval("golden", "stale", "--config", config).status == 0
        assert trajeval("golden", "add", "--config", config, "--trace", "7", "--task", "stroll").status == 0
        done = trajeval("calibrate", "export", "--config", config, "-o", tmp_path / "l.csv", "--format", "json")
        assert done.objects[0]["risks"] == {"ambiguous": 4, "routine": 4}


def test_two_judges_never_share_a_series_and_a_restart_does_not_renew_the_budget(tmp_path):
    versions, budget = [], {"tokens_per_day": 7000, "thin": False}
    with ScriptedServer(lambda *_: reply("openai")) as server:
        for guidance, numbers in (("Be kind.", [1]), ("Be strict.", range(2, 32))):
            with start(tmp_path, server, guidance=guidance, budget=budget) as service:
                assert service.wait_for(lambda: "budget_spent{" in service.scrape(), "the gauge")
                assert service.total("trajeval_judge_budget_spent") == 120 * len(versions)
                send(service, *numbers)
                names, runs = ("trajectory_economy_count", "trajeval_judge_skipped_total"), len(numbers)
                service.wait_for(lambda: sum(map(service.total, names)) == runs, "every run")  # noqa: B023
                versions += set(re.findall(r'judge_version="(\w+)"', service.scrape()))
                skipped = service.total("trajeval_judge_skipped_total", reason="exhausted")
                assert service.stop() == 0
    assert len(set(versions)) == len(versions) == 2
    assert 0 < skipped == 31 - len(server.requests)
