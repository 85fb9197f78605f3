"""One budget for real workers on real Kafka and Redis."""

import json
import threading

import pytest

from tests.service.worker.test_workers import enqueue
from tests.support.servers import GOOD_ANSWER, ScriptedServer

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]

BUDGET, RUNS = 150_000, 200


@pytest.mark.parametrize("thin", [False, True])
def test_four_workers_with_one_killed_in_mid_call_never_spend_over_the_budget(fleet, thin):
    bills, answering = [], threading.Event()

    def bill_the_most(_, body):
        """On arrival, as a provider bills a call whose caller has died."""
        request = json.loads(body)
        tokens_in = sum(len(message["content"].encode()) for message in request["messages"])
        bills.append(tokens_in + request["max_tokens"])
        answering.wait(120)
        usage = {"prompt_tokens": tokens_in, "completion_tokens": request["max_tokens"]}
        return 200, json.dumps(
            {"choices": [{"message": {"content": json.dumps(GOOD_ANSWER)}}], "usage": usage}
        ).encode()

    with ScriptedServer(bill_the_most) as server:
        judge = {"base_url": server.url, "concurrency": 2, "budget": {"tokens_per_day": BUDGET, "thin": thin}}
        victim, *others = workers = [fleet.worker(f"worker-{number}", judge=judge) for number in range(4)]
        fleet.wait_until_shared(*workers)
        # The victim's come first: how many later calls are thinned depends on the time of day.
        for worker in workers:
            [partition] = worker.partitions
            enqueue(fleet, *range(1 + partition, 1 + RUNS, 4), partition=partition)
            fleet.wait_for(lambda: len(bills) >= 2, "the victim's calls")
        fleet.wait_for(lambda: thin or len(bills) == 8, "the others' calls")
        victim.kill()
        answering.set()
        fleet.wait_until_committed(RUNS)

    def total(name):
        return sum(worker.total(name) for worker in others)

    assert sum(bills) <= BUDGET
    assert total("trajeval_judge_skipped_total") + total("trajectory_economy_count") == RUNS
    assert len(bills) == total("trajectory_economy_count") + 2
    fleet.wait_for(lambda: sum(bills) < others[0].total("trajeval_judge_budget_spent") <= BUDGET, "the gauge")
