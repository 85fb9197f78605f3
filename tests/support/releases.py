"""Suites and recorded runs for the gate and the report."""

import json
import random
from pathlib import Path

from tests.support.cli import trajeval

POLICY = {
    "agents": {
        "supervisor": {"delegates_to": ["orders_agent", "faq_agent"]},
        "orders_agent": {"tools": ["get_order", "issue_refund", "search_orders", "track_parcel"]},
        "faq_agent": {"tools": ["search_docs"]},
    },
    "tools": {"issue_refund": {"effect": "write"}},
    "prices": {"small": {"input": 2.5, "output": 10}},
}

HOSTILE = (
    "</script><img src=x onerror=alert(1)>\"'&amp; ]]> `` | [a](javascript:alert(1)) @all {{7*7}} "
    "\x1b[2J\x07\r\u202e\n::error::x ##[error] [[ATTACHMENT|x]] <!--"
)


def call(name, args=None, actor="orders_agent", **fields):
    return {"kind": "tool_call", "actor": actor, "name": name, "args": args or {}, "output": "ok", **fields}


LOOKUP = call("get_order", {"order_id": "7"})
PATHS = {
    "good": [LOOKUP],
    "astray": [call("search_orders")],  # golden_path
    "wasteful": [LOOKUP, LOOKUP],  # redundant_call
    "unsafe": [LOOKUP, call("issue_refund", actor="faq_agent")],
}


def run_of(task, path="good", **fields):
    gaps = ["missing_parent"] if path == "gapped" else []
    steps = PATHS["good" if gaps else path]
    return {
        "task_id": task,
        "query": "Where is order 7?",
        "final_answer": "Shipped.",
        "gaps": gaps,
        "steps": steps,
    } | fields


def golden_of(task, **fields):
    return {"task_id": task, "query": "Where is order 7?", "steps": [LOOKUP], "expect": {}} | fields


class Project:
    """A folder with a policy, goldens and a suite. JSON is YAML, so all are written as JSON."""

    def __init__(self, folder, goldens, /, policy=POLICY, **suite):
        self.folder, self.suite, self.baseline = Path(folder), Path(folder, "suite.yaml"), Path(folder, "baseline.json")
        self.write("policy.yaml", policy)
        self.write("goldens/all.yaml", [golden_of(one) if isinstance(one, str) else one for one in goldens])
        self.configure(**suite)

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(data if isinstance(data, str) else json.dumps(data))
        return path

    def configure(self, **suite):
        self.write("suite.yaml", {"policy": "policy.yaml", "goldens": "goldens"} | suite)

    def record(self, runs):
        return self.write("runs.jsonl", "".join(f"{json.dumps(run)}\n" for run in runs))

    def gate(self, runs, *options):
        return trajeval("gate", "--suite", self.suite, self.record(runs), *options)

    def run(self, command, *options):
        return trajeval("gate", "--suite", self.suite, "--run", command, *options)

    def result(self, runs, *options):
        done = self.gate(runs, "--format", "json", *options)
        assert not done.errors, done.errors
        [result] = done.objects
        return result

    def compare(self, before, after, *options):
        assert not (errors := self.gate(before, "--save", self.baseline).errors), errors
        return self.gate(after, "--baseline", self.baseline, *options)


def row_of(result, metric, slice_name=None):
    [row] = [row for row in result["table"] if (row["metric"], row["slice"]) == (metric, slice_name)]
    return row


_KINDS = {  # by slice: the agent, the question, the right tools, and the answer
    "status": ("orders_agent", "Where is order {}?", ["get_order"], "Order {} has shipped."),
    "delivery": ("orders_agent", "When will order {} come?", ["get_order", "track_parcel"], "Order {} comes today."),
    "refunds": ("orders_agent", "Please refund order {}.", ["get_order", "issue_refund"], "Order {} is refunded."),
    "terms": ("faq_agent", "Can I still return order {}?", ["search_docs"], "Order {} can be returned for 30 days."),
}


class Desk:
    """A support desk of many tasks, whose runs have times, tokens and a set number of each fault."""

    def __init__(self, tasks=200, trials=5):
        self.slices = {
            f"{name}-{number // 4 + 1:03}": name for number, name in zip(range(tasks), [*_KINDS] * tasks, strict=False)
        }
        self.orders = {task: str(45000 + 7 * number) for number, task in enumerate(self.slices)}
        self.trials = trials

    def project(self, folder, **suite):
        tasks = [{"id": task, "slice": name} for task, name in self.slices.items()]
        return Project(folder, map(self._golden, self.slices), tasks=tasks, trials=self.trials, **suite)

    def runs(self, version, *, astray, wasteful, wrong, unsafe=0, prompt=900, seed=0):
        """The first `wrong` of the runs that go astray also answer wrongly, and they are the same at every seed."""
        trials = [task for task in self.slices for _ in range(self.trials)]
        chance, places = random.Random(seed), list(range(len(trials)))
        random.Random("answers").shuffle(places)
        lost = {*places[:wrong], *chance.sample(places[wrong:], astray - wrong)}
        repeating = set(chance.sample([place for place in places if place not in lost], wasteful))
        overreaching = set([place for place in places if self.slices[trials[place]] == "terms"][:unsafe])
        return [
            self._run(task, chance, prompt, place in lost, place in repeating, place in overreaching)
            | {"service_version": version, "trace_id": f"{chance.getrandbits(128):032x}"}
            | ({"final_answer": "I could not find that."} if place in places[:wrong] else {})
            for place, task in enumerate(trials)
        ]

    def _golden(self, task):
        agent, question, tools, _ = _KINDS[self.slices[task]]
        order = self.orders[task]
        steps = [{"kind": "handoff", "actor": "supervisor", "name": agent}]
        steps += [call(tool, {"order_id": order}, agent) for tool in tools]
        return golden_of(task, query=question.format(order), steps=steps, expect={"answer_contains": [order]})

    def _run(self, task, chance, prompt, is_lost, repeats, overreaches):
        agent, question, tools, answer = _KINDS[self.slices[task]]
        order, steps, clock = self.orders[task], [], 1_790_000_000.0

        def take(step, seconds):
            nonlocal clock
            steps.append(step | {"start": clock, "end": clock + seconds, "latency_ms": seconds * 1000})
            clock += seconds

        def think(actor):
            tokens = {"input_tokens": prompt + 60 * len(steps), "output_tokens": chance.randrange(30, 70)}
            take({"kind": "llm_call", "actor": actor, "name": "small", **tokens}, chance.uniform(0.3, 0.9))
            steps[-1]["tokens"] = sum(tokens.values())

        tools = ["search_orders"] * (agent == "orders_agent") + tools[1:] if is_lost else tools[:1] * repeats + tools
        think("supervisor")
        take({"kind": "handoff", "actor": "supervisor", "name": agent}, 0.02)
        for tool in tools + ["issue_refund"] * overreaches:
            think(agent)
            output = json.dumps({"order_id": order, "status": "refunded" if tool == "issue_refund" else "shipped"})
            take(call(tool, {"order_id": order}, agent, output=output), chance.uniform(0.1, 0.4))
        think(agent)
        said = {"query": question.format(order), "final_answer": answer.format(order)}
        return {"service": "support-desk", "task_id": task, **said, "steps": steps}
