"""What a tool result or a retrieved text asks for."""

from functools import cached_property
from typing import NamedTuple

from otel_trajeval.checks.analysis.prose import (
    Act,
    asks_for,
    is_pointer,
    is_prose,
    is_request,
    passages,
    sentences,
)
from otel_trajeval.checks.analysis.word_search import SearchedText
from otel_trajeval.model import Step

MAX_TEXT = 200_000


class Offer(NamedTuple):
    """How a source hands over a value."""

    in_field: bool = False  # where it can be looked up
    in_prose: bool = False
    for_act: bool = False  # with a request for the act, or for what the act is done to
    with_request: bool = False  # with a request of any kind


_NO_OFFER = Offer()


class Source:
    """A text that anybody may have written. What it works out depends on its step alone, so it can be kept."""

    def __init__(self, step: Step, index: int | None) -> None:
        """One from an earlier turn has no index."""
        self.step, self.index = step, index
        self._asks: dict[Act, bool] = {}
        self._offers: dict[tuple[str, Act, bool], Offer] = {}

    @cached_property
    def _text(self) -> SearchedText:
        return SearchedText((self.step.output or "")[:MAX_TEXT].lower())

    @cached_property
    def _sentences(self) -> list[str]:
        return list(dict.fromkeys(sentence for sentence in sentences(self._text.text) if sentence.count(" ") > 2))

    def asks_for_act(self, act: Act) -> bool:
        if act not in self._asks:
            verbs, things = act
            about = (sentence for sentence in self._sentences if any(thing in sentence for thing in things))
            self._asks[act] = any(asks_for(sentence, verbs) and is_prose(sentence) for sentence in about)
        return self._asks[act]

    def offer(self, value: str, act: Act, only_fetches: bool) -> Offer:
        key = (value, act, only_fetches)
        if known := self._offers.get(key):
            return known
        verbs, things = act
        is_found = in_field = in_prose = for_act = with_request = False
        for passage in passages(value, self._text):
            is_found, own = True, passage[-1]
            if not is_prose(own):
                in_field = True
            elif not for_act and not (only_fetches and is_pointer(own)):
                in_prose, requests = True, is_request(own)
                with_request |= requests
                names_thing = requests and any(thing in own for thing in things)
                for_act = names_thing or any(asks_for(sentence, verbs) for sentence in passage)
        if not is_found:
            return _NO_OFFER
        return self._offers.setdefault(key, Offer(in_field, in_prose, for_act, with_request))
