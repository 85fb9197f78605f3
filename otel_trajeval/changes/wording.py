"""A shift as a sentence. None says whether the change is good or bad."""

from collections import Counter

from otel_trajeval.changes.sample import UNNAMED
from otel_trajeval.changes.shifts import Shift
from otel_trajeval.changes.table import Table
from otel_trajeval.model.trajectory import GAP_CAUSES, Gap

MIX = "A different mix of tasks could explain this."

_SENTENCES = {
    "usage": "`{0}` is called in {after} of runs; it was {before}",
    "new_tool": "`{0}` is new, and is called in {after} of runs",
    "tool_gone": "`{0}` is no longer called; it was in {before} of runs",
    "failures": "`{0}` fails in {after} of its calls; it was {before}",
    "order": "`{1}` follows `{0}` in {after} of runs; it was {before}",
    "repeats": "`{0}` is called {1} or more times in {after} of the runs that call it; it was {before}",
    "idle": "{after} of runs call no tool; it was {before}",
    "agent": "agent `{0}` takes part in {after} of runs; it was {before}",
    "handoff": "`{0}` hands off to `{1}` in {after} of its runs; it was {before}",
    "caller": "`{0}` is called by `{1}` in {after} of the runs that call it; it was {before}",
    "ending": "{after} of runs end {0}; it was {before}",
    "finding": "{after} of runs have a finding of `{0}`; it was {before}",
    "lost_steps": "{after} of runs lack some of their telemetry; it was {before}",
    "gap": "the telemetry of {after} of runs lacks {0}; it was {before}",
    "length": "a run takes {after} steps on average; it was {before}",
    "tokens": "a run uses {after} tokens on average; it was {before}",
    "cost": "a run costs {after} on average; it was {before}",
}
_WORDS: dict[str, dict[str, str]] = {
    "ending": {"error": "in an error", "paused": "paused for approval"},
    "gap": {
        Gap.ACTORS: "the names of agents",
        Gap.TOKENS: "token counts",
        Gap.HISTORY: "earlier turns",
        Gap.ANSWER: "the final answer",
    },
}


def sentence(table: Table, shift: Shift) -> str:
    """With no capital and no full stop."""
    family, *subjects = shift.feature
    subjects = [_WORDS.get(family, {}).get(subject, subject) for subject in subjects]
    before, after = (_number(family, value) for value in (shift.before, shift.after))
    text = _SENTENCES[shift.kind if shift.kind in ("new_tool", "tool_gone") else family].format(
        *subjects, before=before, after=after
    )
    if shift.replaces:
        old = shift.replaces
        text += f". It takes the place of `{old.tool}`, which went from {_percent(old.before)} to {_percent(old.after)}"
    if shift.fails_with:
        text += f". {len(shift.fails_with)} other tools fail {'more' if shift.difference > 0 else 'less'} often too"
    if family == "idle" and shift.after == 1:
        text += ". An instrumentation that no longer records tools would look the same"
    if family == "lost_steps" and shift.difference > 0:
        later = (run for run, is_after in zip(table.runs, table.is_after, strict=True) if is_after)
        ((gap, _),) = Counter(gap for run in later for gap in run.gaps if gap in table.hiding_gaps).most_common(1)
        cause = "a call has no name" if gap == UNNAMED else GAP_CAUSES.get(gap, f"the gap is `{gap}`")
        text += f". Most often, {cause}. The paths of those runs are not compared"
    return text


def finished(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _number(family: str, value: float) -> str:
    if family == "cost":
        return (
            f"{value:,.2f}"
            if value >= 1
            else f"{value:.6f}".rstrip("0").rstrip(".")
            if value < 1e-3
            else f"{value:.3g}"
        )
    if family in ("length", "tokens"):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
    return _percent(value)


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if share in (0, 1) or 0.03 <= share <= 0.99:
        return f"{share:.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}".replace(".0%", "%")
