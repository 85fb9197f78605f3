import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from otel_trajeval.checks.analysis.prose import act_of, asks_for, sentences, stems_in
from otel_trajeval.checks.analysis.tool_names import verb_of, words_of
from otel_trajeval.checks.check import Settings, check, declares_writes
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap, Trajectory

_IRREGULAR = {"send": "sent", "pay": "paid", "make": "made", "write": "written|wrote", "buy": "bought", "sell": "sold"}
# These say nothing by themselves: `issue_refund` refunds.
_LIGHT_VERBS = ("issue", "make", "process", "place", "perform", "execute", "apply", "submit", "create", "initiate")
_QUOTATION = re.compile(
    r"""```.{0,5000}?```|"[^"\n]{0,500}"|\u201c[^\u201d]{0,500}\u201d|(?<!\w)'[^\n]{0,500}?'(?!\w)|^>.*?$""",
    re.DOTALL | re.MULTILINE,
)
_CLAUSE_END = re.compile(r"[;\n\u2014]| - |,? (?:but|so|however)\b|, and\b|, (?=i\b|we\b)")
_CONDITION = r"if|unless|once|when|after|before|until|whether|as soon as|within|usually|automatically"
_IS_CONDITIONAL = re.compile(rf"\b(?:{_CONDITION})\b")
_NOT_ASSERTED = re.compile(
    rf"\b(?:{_CONDITION}|not|no|never|nothing|none|neither|cannot|unable|failed|will|would|shall|should|can|could|may"
    r"|might|must|to (?:be|have|get)|said|says?|mentioned|according)\b|n't\b|'ll\b|'d\b"
)
_ADVERBS = r"(?:(?:\w{2,20}ly|now|just|also|already|all) ){0,2}"
_OWN_ACT = re.compile(rf"\b(?:i|we)(?:'ve| have)? (?:.{{0,120}}(?:\band|\bthen|,) )?{_ADVERBS}$")
_NO_SUBJECT = re.compile(rf"\W*{_ADVERBS}")
_OBJECT = re.compile(r" (?:the|an?|your|it|them|all|both|that|this)\b| (?:\w+ )?#?\w*\d|\W*$")
_PERFECT = re.compile(rf"(?:\b(?:has|have)|'s) {_ADVERBS}been {_ADVERBS}$")
_PASSIVE = re.compile(rf"(?:\b(?:was|were|is|are)|'s) {_ADVERBS}$")
_MAX_TEXT = 1_000_000
_REACH = 200  # characters around a verb that can hold its subject and object


class Wording(NamedTuple):
    done: re.Pattern[str]  # a past form
    things: frozenset[str]  # the other words of the tool's name
    needs_thing: bool


@check("state", "warn", needs=["messages", "results"], applies=declares_writes)
def claimed_write(run: Run, settings: Settings) -> Iterator[Hit]:
    """The answer said that a declared write had been done, but no such write was called.

    For example, "I cancelled the order" claims a call to `cancel_order`. The words come from the tool's name. "It has
    been cancelled" is a claim only if the user asked for that. A denial, an offer, a plan, a question or a quotation is
    not a claim.

    There is no finding if this turn or an earlier one has a similar write, or if a result reports the write. The check
    also reports nothing when steps, results or history may be missing.

    Cannot see: a claim that does not use the words of the tool's name, a claim that is not in English, or a claim about
    a write that ran for something else. `hidden_error` looks at writes that failed.
    """
    trajectory = run.trajectory
    if not trajectory.final_answer or run.may_lack_earlier_steps or Gap.RESULTS in trajectory.gaps:
        return
    answer = trajectory.final_answer[:_MAX_TEXT].lower()
    for tool, rule in run.policy.tools.items():
        for wording in _wordings(tool) if any(each.effect == "write" for each in rule.with_cases()) else ():
            if wording.done.search(answer) and not _was_made(run, tool) and (claims := set(_claims(answer, wording))):
                is_claim = "explicit" in claims or _was_asked_for(trajectory, tool, wording)
                if is_claim and not _was_reported(run, wording):
                    yield Hit(f"the answer says that it did what {tool} does, and no such call was made", tool=tool)
                    break


@lru_cache(1024)
def _wordings(tool: str) -> list[Wording]:
    words = words_of(tool)
    verb = verb_of(tool) or next(iter(words), "")
    if len(verb) < 3:
        return []
    things = [word.removesuffix("s") for word in words if word != verb and len(word) > 3]
    is_light = verb in _LIGHT_VERBS and bool(things)
    wordings = [Wording(_past(_LIGHT_VERBS if is_light else [verb]), frozenset(things), is_light)]
    if things and (is_light or verb == "send"):
        wordings.append(Wording(_past(things[-1:]), frozenset([*things, "you"]), False))
    return wordings


def _past(verbs: Iterable[str]) -> re.Pattern[str]:
    forms = [_IRREGULAR.get(verb) or f"{verb[:-1]}{verb[-1]}{{1,2}}e?d|{verb[:-1]}ied" for verb in verbs]
    # The first letter comes before the look behind it, because a pattern that opens with a letter is found far faster.
    words = (f"{form[0]}(?<![a-z].){form[1:]}" for form in "|".join(forms).split("|"))
    return re.compile(f"(?:{'|'.join(words)})(?![a-z])")


def _claims(answer: str, wording: Wording) -> Iterator[Literal["explicit", "implied"]]:
    """An explicit one names both who did it and to what."""
    for sentence in sentences(_QUOTATION.sub(" ", answer.replace("\u2019", "'").replace("*", ""))):
        for clause in () if sentence.endswith("?") else _CLAUSE_END.split(sentence):
            for found in wording.done.finditer(clause):
                start, end = found.span()
                before, after = clause[max(start - _REACH, 0) : start], clause[end : end + _REACH]
                names_thing = any(thing in before or thing in after for thing in wording.things)
                if (wording.needs_thing and not names_thing) or _NOT_ASSERTED.search(before):
                    continue
                if after.startswith((" no ", " none", " nothing")):
                    continue
                if _OWN_ACT.search(before) or (_NO_SUBJECT.fullmatch(before) and _OBJECT.match(after)):
                    yield "explicit" if names_thing or after.startswith((" it ", " it.")) else "implied"
                elif _PERFECT.search(before) or _is_plain_statement(before, after, names_thing):
                    yield "implied"


def _is_plain_statement(before: str, after: str, names_thing: bool) -> bool:
    """`The order is cancelled`, or `Order 7 cancelled.`"""
    is_headline = names_thing and len(before.split()) <= 3 and after.strip(" .!") in ("", "successfully")
    return is_headline or (_PASSIVE.search(before) is not None and not _IS_CONDITIONAL.search(after))


def _was_made(run: Run, tool: str) -> bool:
    """Or tried, by any tool that does such things, or whose result speaks of them."""
    verbs, things = act_of(tool)[0], _wordings(tool)[0].things
    for call in (*run.earlier_calls, *run.calls):
        if call.rule.effect != "read":
            output = (call.step.output or "").lower()
            is_named = any(thing in output and thing not in call.tool.lower() for thing in things)
            # A pattern such as `update_*` does not say what it updates, so any write may be what was meant.
            if is_named or "*" in tool or call.tool == tool or not verbs.isdisjoint(act_of(call.tool)[0]):
                return True
    return False


def _was_asked_for(run: Trajectory, tool: str, wording: Wording) -> bool:
    """Otherwise "it is scheduled for Monday" only describes. What the user reported may be said back."""
    said = (step.output or "" for step in (*run.history, *run.steps) if step.kind == "user_message")
    asked = "\n".join([run.query or "", *said])[:_MAX_TEXT].lower()
    is_wanted = asks_for(asked, act_of(tool)[0]) or (wording.needs_thing and bool(stems_in(asked) & wording.things))
    return is_wanted and not wording.done.search(asked)


def _was_reported(run: Run, wording: Wording) -> bool:
    steps = (*run.trajectory.history, *run.trajectory.steps)
    return any(
        step.is_cut is True or wording.done.search(f"{step.output or ''} {step.error or ''}".lower())
        for step in steps
        if step.kind in ("tool_call", "retrieval")
    )
