"""Tasks of several turns: what each turn is told of those before it, and the conversation as a whole."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.evaluation.records import Record, records_of
from otel_trajeval.gate.result import TaskRuns
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Finding, Gap, Step, Trajectory
from otel_trajeval.model.content import as_text
from otel_trajeval.model.verdict import worst

TURN = "turn"
# Every other check has seen each step already, in its own turn.
_ON_THE_WHOLE = ("golden_path", "unmet_postcondition")


def turn_id(conversation: str, number: int) -> str:
    return f"{conversation}/{number}"


def as_messages(turns: list[Trajectory]) -> list[dict[str, Any]]:
    """In the format of OpenAI's chat API, which most frameworks read."""
    messages: list[dict[str, Any]] = []
    for run in turns:
        messages.append({"role": "user", "content": run.query})
        for step in run.steps:
            if step.kind == "tool_call" and step.name and step.args is not None:
                call_id = f"call_{len(messages)}"
                function = {"name": step.name, "arguments": as_text(step.args)}
                calls = [{"id": call_id, "type": "function", "function": function}]
                messages.append({"role": "assistant", "content": None, "tool_calls": calls})
                messages.append({"role": "tool", "tool_call_id": call_id, "content": step.output or step.error or ""})
        if run.final_answer is not None:
            messages.append({"role": "assistant", "content": run.final_answer})
    return messages


def with_history(run: Trajectory, earlier: list[Trajectory]) -> Trajectory:
    """The gate saw the earlier turns itself, which is better evidence than what the agent replays of them."""
    history: list[Step] = []
    for turn in earlier:
        history.append(_said(turn.query))
        history += [step for step in turn.steps if step.kind not in ("llm_call", "agent_invoke")]
        history.append(Step("llm_call", None, None, output=turn.final_answer))
    is_whole = not any(turn.structural_gaps or {Gap.RESULTS, Gap.HISTORY} & {*turn.gaps} for turn in earlier)
    gaps = [gap for gap in run.gaps if gap != Gap.HISTORY] + [Gap.HISTORY] * (not is_whole)
    return replace(run, history=history, gaps=gaps) if earlier else run


def whole_records(
    task: TaskRuns, turns: list[list[tuple[Trajectory, Record]]], evaluator: Evaluator, judge: JudgeSettings
) -> list[Record]:
    """One for each trial that has every turn. `turns` has each turn's runs, as they were made and as they are kept."""
    ids = [[run.conversation_id for run, _ in runs] for runs in turns]
    if all(None not in each and len(set(each)) == len(each) for each in ids):
        by_id = [{run.conversation_id: (run, record) for run, record in runs} for runs in turns]
        trials = [tuple(each.get(conversation) for each in by_id) for conversation in ids[0]]
    else:
        trials = list(zip_longest(*turns))
    complete = [[pair for pair in trial if pair] for trial in trials if all(trial)]
    checked: Iterable[Checked] = [_whole(task, trial, evaluator) for trial in complete]
    if task.outcome_is_judged:
        checked = judge_all(checked, judge, evaluator)
    return records_of(checked, evaluator)


def _whole(task: TaskRuns, turns: list[tuple[Trajectory, Record]], evaluator: Evaluator) -> Checked:
    runs = [run for run, _ in turns]
    steps = [step for number, run in enumerate(runs) for step in [_said(run.query)] * bool(number) + run.steps]
    run = replace(
        runs[-1],
        task_id=task.id,
        query=runs[0].query,
        history=runs[0].history,
        steps=steps,
        failed=any(run.failed for run in runs),
        gaps=list(dict.fromkeys(gap for run in runs for gap in run.gaps)),
    )
    verdict = evaluator.evaluate(run)
    verdict.findings = [finding for finding in verdict.findings if finding.check in _ON_THE_WHOLE]
    for number, (_, record) in enumerate(turns, 1):
        if record.failed:
            verdict.findings.append(Finding(check=TURN, level="fail", message=f"{number} failed: {record.failure}"))
        elif not record.passed:
            verdict.findings.append(Finding(check=TURN, level="unknown", message=f"{number}: {record.doubt}"))
    statuses = {
        "fail" if one.fails else "inconclusive" if one.level == "unknown" else "pass" for one in verdict.findings
    }
    verdict = replace(verdict, status=worst(statuses), safety_pass=None, dimensions={}, structural_flags=[])
    return run, verdict


def _said(text: str | None) -> Step:
    return Step("user_message", "user", "user", output=text)
