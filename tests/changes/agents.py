"""Invented agents as weighted tasks, changes to plant in their runs, and those runs as samples."""

import random
from functools import cache

from msgspec.structs import replace

from otel_trajeval.changes.sample import Sample, observe
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import RowBuilder
from otel_trajeval.model import Step, Trajectory, Verdict

# A task is its weight and its steps. `a?` is optional, `a*` repeats, `a|b` is either, and `>a` hands off to agent a.
BANK = {
    "balance": (40, "verify_identity get_balance"),
    "transfer": (15, "verify_identity get_balance make_transfer send_receipt?"),
    "refund": (18, "verify_identity get_transaction* fraud_check issue_refund send_receipt?"),
    "card": (12, "verify_identity >cards block_card order_card?"),
    "question": (15, "search_help*"),
}


def play(tasks, rng, weights=None, *, labelled=False):
    (task,) = rng.choices(list(tasks), weights or [weight for weight, _ in tasks.values()])
    steps, actor = [], "desk"
    for word in tasks[task][1].split():
        if word.startswith(">"):
            steps.append(Step("handoff", actor, word[1:]))
            actor = word[1:]
        elif not word.endswith("?") or rng.random() < 0.6:
            name = rng.choice(word.rstrip("?*").split("|"))
            for _ in range(1 + int(rng.expovariate(1.2)) if word.endswith("*") else 1):
                steps.append(Step("tool_call", actor, name, error="503" if rng.random() < 0.01 else None))
    return Trajectory(
        trace_id=rng.randbytes(16).hex(),
        service="bank",
        task_id=task if labelled else None,
        final_answer="Done.",
        total_tokens=round(rng.lognormvariate(6, 0.4)),
        steps=steps,
    )


def runs_of(tasks, count, seed, *changes, weights=None, labelled=False):
    rng = random.Random(seed)
    return [changed(play(tasks, rng, weights, labelled=labelled), rng, *changes) for _ in range(count)]


def changed(run, rng, *changes):
    for change in changes:
        run = change(run, rng)
    return replace(run, total_tokens=run.total_tokens * (1 + len(run.steps)))


@cache
def builder():
    return RowBuilder(Evaluator.load())


def row_of(run, findings=(), **fields):
    verdict = Verdict(
        trace_id=run.trace_id,
        conversation_id=run.conversation_id,
        status="pass",
        safety_pass=True,
        findings=list(findings),
    )
    return replace(builder().row(run, verdict, now=0), **fields)


def sample_of(runs, label=None, renames=None):
    return Sample([observe(row_of(run), renames or {}) for run in runs], len(runs), label)


def edit(share, function):
    """A change to the steps of that share of runs."""
    return lambda run, rng: replace(run, steps=function(run.steps)) if rng.random() < share else run


def drop(tool, share=1):
    return edit(share, lambda steps: [step for step in steps if step.name != tool])


def rename(tool, name, share=1):
    return edit(share, lambda steps: [replace(step, name=name) if step.name == tool else step for step in steps])


def append(tool, share):
    return edit(share, lambda steps: [*steps, Step("tool_call", "desk", tool)])


def repeat(tool, times, share):
    return edit(share, lambda steps: [one for step in steps for one in [step] * (times if step.name == tool else 1)])


def postpone(tool, share=1):
    return edit(share, lambda steps: sorted(steps, key=lambda step: step.name == tool))


def reroute(agent, other, share):
    def moved(step):
        return replace(step, **{key: other for key in ("actor", "name") if getattr(step, key) == agent})

    return edit(share, lambda steps: [*map(moved, steps)])


def fail(tool, share, *, retries=0, ends_run=False):
    def change(run, rng):
        at = next((at for at, step in enumerate(run.steps) if step.name == tool), None)
        if at is None or rng.random() >= share:
            return run
        steps = [*run.steps[:at], *[replace(run.steps[at], error="502 Bad Gateway")] * (1 + retries)]
        return replace(run, steps=steps, failed=True) if ends_run else replace(run, steps=steps + run.steps[at + 1 :])

    return change


def lose_spans(share):
    """Each step is lost with that probability, and the run then has a gap."""

    def change(run, rng):
        steps = [step for step in run.steps if rng.random() >= share]
        return replace(run, steps=steps, gaps=["missing_parent"] * (steps != run.steps))

    return change


def spend(factor, share=1):
    return lambda run, rng: replace(run, total_tokens=round(run.total_tokens * factor)) if rng.random() < share else run


def end(share, **fields):
    return lambda run, rng: replace(run, **fields) if rng.random() < share else run
