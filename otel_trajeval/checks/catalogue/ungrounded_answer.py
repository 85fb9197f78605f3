import re
from collections.abc import Iterator
from itertools import chain, islice

from otel_trajeval.checks.analysis.known_values import looks_like_identifier
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, quoted
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap
from otel_trajeval.model.content import as_text

_CLAIM = re.compile(
    r"(?<![\w.,-])(?:(?P<currency>[$€£]) ?(?P<priced>\d[\d,]{0,20}(?:\.\d+)?)(?![\w%])"
    r"|(?P<decimal>\d[\d,]{0,20}\.\d\d)(?![\w%]|\.\d)|(?P<name>[\w.+-]{1,64}+@[\w.-]{1,100}\w|(?=[\w-]{0,99}\d{3})[\w-]{5,100}))"
)
_SIGN = re.compile(r"[\d@]")  # every claim holds one, and it is found far faster
# The first digit comes before the look behind it, because a pattern that opens with a set is found far faster.
_NUMBER = re.compile(r"\d(?<![\w.]\d)(?:\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d{0,11}(?:\.\d{1,12})?(?!\w))")
_MAX_CLAIMS, _MAX_OPERANDS = 50, 2000


@check("state", "warn", needs=["messages", "results"])
def ungrounded_answer(run: Run, settings: Settings) -> Iterator[Hit]:
    """The answer stated an identifier or an amount that is not in any message, instruction or result.

    The sum or difference of two known amounts is accepted. If any message or result is hidden, the check reports
    nothing.

    Cannot see: a false statement in words, or that an amount is the correct result of a longer calculation.
    """
    answer = run.trajectory.final_answer
    claims = list(islice(_CLAIM.finditer(answer), _MAX_CLAIMS)) if answer and _SIGN.search(answer) else []
    if claims and Gap.ANSWER in run.trajectory.gaps and " " not in claims[-1].string[claims[-1].end() :]:
        claims.pop()  # only its beginning is there
    if not claims or not run.grounds.are_whole:
        return
    cents: set[int] | None = None
    unheld = []
    for claim in claims:
        text = claim["name"] or claim["priced"] or claim["decimal"]
        if run.grounds.hold(text):
            continue
        if claim["name"]:
            if looks_like_identifier(text) and not any(text in as_text(call.step.args) for call in run.calls[-100:]):
                unheld.append(text)
            continue
        if cents is None:
            cents = _known_cents(run, {_cents(one["priced"] or one["decimal"]) for one in claims if not one["name"]})
        if not _follows(_cents(text), cents):
            unheld.append(claim[0])
    if unheld:
        listed = ", ".join(map(quoted, list(dict.fromkeys(unheld))[:3]))
        yield Hit(f"the answer states {listed}, which is not in any message, instruction or result")


def _known_cents(run: Run, claimed: set[int]) -> set[int]:
    """Once there are too many to add and subtract, only those that the answer states are worth keeping."""
    known: set[int] = set()
    wanted = claimed | {amount * 100 for amount in claimed}
    for text in chain(run.grounds.texts(), (as_text(call.step.args) for call in run.calls if call.cause is None)):
        for number in _NUMBER.finditer(text):
            amount = _cents(number[0])
            if len(known) <= _MAX_OPERANDS or amount in wanted:
                known.add(amount)
    return known


def _cents(number: str) -> int:
    return round(float(number.replace(",", "")) * 100)


def _follows(amount: int, known: set[int]) -> bool:
    if amount in known or amount * 100 in known:  # a result may count in cents
        return True
    return len(known) <= _MAX_OPERANDS and any(amount - one in known or amount + one in known for one in known)
