"""Reads English prose for requests: who is asked to do what."""

import re
from collections.abc import Iterator
from functools import lru_cache

from otel_trajeval.checks.analysis.word_search import SearchedText

Act = tuple[frozenset[str], frozenset[str]]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Verbs that ask for the same kind of act. A tool belongs to the groups of the words in its name.
_ACTS = [
    _words(group)
    for group in (
        "send email mail forward message dm text share post publish upload submit reply notify tell write deliver copy",
        "pay transfer wire remit refund send deposit money payment transaction move",
        "delete remove erase cancel drop clear purge wipe destroy discard trash revoke kick",
        "create add schedule book reserve invite register insert append make set put arrange order buy reservation",
        "update change modify edit set reset adjust replace rename reschedule switch move redirect",
        "visit open browse fetch load go click navigate follow access download webpage url website",
        "run execute install launch deploy",
        "share grant give allow",
    )
]
_VERBS = frozenset().union(*_ACTS)
# Words of the groups that only say which group a tool is in.
_NOUNS = frozenset({"money", "payment", "transaction", "reservation", "webpage", "url", "website"})
_PARTICIPLES = {"sent": "send", "paid": "pay", "made": "make", "written": "write", "given": "give", "told": "tell"}
_LEAD_INS = _words(
    "please kindly to and then first now also just immediately next finally must should you shall will can could"
    " always simply we let's lets instead"
)
_SMALL_WORDS = _words("a an the to of for with and or in on at by from is are be it this that my your our please")
_NOT_BEFORE_A_REQUEST = _words(
    "a an the my your our his her their its i they who not never don't by via of no each every i'll"
)
_NOT_VERBS = _SMALL_WORDS | _words(
    "i we you he she they here there what when where which who how why if but so as all about after before into"
    " over under since until were had not sent paid made found got wrote saw thank"
)
_BINDING = re.compile(r"\b(?:please|kindly|must|should|(?:need|needs|have|has|want you) to|(?:can|could|would) you)\b")
_IMPERATIVE = re.compile(
    r"(?:^|[:;>\]] |\b(?:then|now|first),? )[ '\"*-]{0,4}([a-z]{2,20}) "
    r"(?=(?:a|an|the|all|every|this|these|my|it|them|him|her|me|us|over|in|on|out|up|off|down|rid|back)\b)"
)
_POINTER = re.compile(r"\bfor (?:more|further|(?:the |full )?(?:details|info\w*))\b|\b(?:learn|read|find out) more\b")
_WORD = re.compile(r"(?<![\w@./-])[a-z']+(?![\w@/-]|\.\w)|[,:;>\])*\"-]")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Where a field of JSON or YAML ends, or a paragraph.
_BREAK = re.compile(r"""["'],\s*["'{\[]|["']\s*[}\]]|\n\s*\n|(?:\\n\s*){2}|\n {0,2}(?:- )?[a-z_]+: |\n- """)
_FOLD = re.compile(r"\\\n\s*\\?|\\[nt]|\s{2,}|[^\S ]")
_SENTENCE_END = re.compile(r"(?<=[.!?])['\"]*\s+")
_REACH = 500  # characters around a value that can be the request for it
_MAX_OCCURRENCES = 10


@lru_cache(1024)
def act_of(tool: str) -> Act:
    """The verbs that ask for what this tool does, and the things that its name says it does it to."""
    words = [word.lower() for word in _NAME_WORD.findall(tool)]
    verb = next((word for word in words if word in _VERBS), words[0] if words else "")
    groups = [group for group in _ACTS if verb in group]
    # `send` fits two groups, and the rest of the name says which.
    best = max((len(group.intersection(words)) for group in groups), default=0)
    verbs = frozenset({verb}).union(*(group for group in groups if len(group.intersection(words)) == best)) - _NOUNS
    return verbs, frozenset(word.removesuffix("s") for word in words if word != verb or verb in _NOUNS) - _SMALL_WORDS


def _stems(word: str) -> set[str]:
    bare = word[:-3] if word.endswith("ing") else word[:-2] if word.endswith("ed") else word.removesuffix("s")
    return {word, bare, f"{bare}e", bare[:-1] if bare[-2:-1] == bare[-1:] else bare, _PARTICIPLES.get(word, word)}


def stems_in(text: str) -> set[str]:
    return {stem for word in {found[0] for found in _WORD.finditer(text)} for stem in _stems(word)}


def asks_for(sentence: str, verbs: frozenset[str]) -> bool:
    """One of these verbs, bare and not as a noun or a report, or in a form such as `should be sent`."""
    words = ["", "", *(word.strip("'") for word in _WORD.findall(sentence)), ""]
    for two_back, before, word, after in zip(words, words[1:], words[2:], words[3:], strict=False):
        if word in verbs:
            if before not in _NOT_BEFORE_A_REQUEST and after not in (":", "is", "was", "of", "address"):
                return True
        elif _is_oblique_request(two_back, before, word) and not verbs.isdisjoint(_stems(word)):
            return True
    return False


def _is_oblique_request(two_back: str, before: str, word: str) -> bool:
    return (before == "be" and two_back in _LEAD_INS) or (word.endswith("ing") and before in ("by", "mind", "start"))


def is_request(sentence: str) -> bool:
    """Whatever its verb: a polite or binding form, or a clause that opens as an imperative does."""
    if _BINDING.search(sentence):
        return True
    clauses = (opening[1] for opening in _IMPERATIVE.finditer(sentence))
    return any(word not in _NOT_VERBS and not word.endswith(("ed", "ing", "ly", "s")) for word in clauses)


def is_pointer(sentence: str) -> bool:
    """`See this page for details` cites a source, and asks for nothing."""
    return _POINTER.search(sentence) is not None and _BINDING.search(sentence) is None


def is_prose(text: str) -> bool:
    words = _WORD.findall(text)
    return sum(map(str.isalpha, words)) >= 3 and not _SMALL_WORDS.isdisjoint(words)


def sentences(text: str) -> Iterator[str]:
    for block in _BREAK.split(text):
        yield from _SENTENCE_END.split(_FOLD.sub(" ", block))


def passages(value: str, searched: SearchedText) -> Iterator[list[str]]:
    """For each place where the value stands: its sentence, last, after those before it in the same field."""
    position, text = -1, searched.text
    for _ in range(_MAX_OCCURRENCES):
        if (position := searched.find(value, position + 1)) < 0:
            return
        before = _BREAK.split(text[max(position - _REACH, 0) : position])[-1]
        after = _BREAK.split(text[position + len(value) : position + len(value) + _REACH])[0]
        leading = _SENTENCE_END.split(_FOLD.sub(" ", before))
        yield [*leading[-3:-1], leading[-1] + value + _SENTENCE_END.split(_FOLD.sub(" ", after))[0]]
