"""Finds retrieved text where an application pasted it into a prompt."""

import re

_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\[nrt]")
_SENTENCE_END = re.compile(r"""[.!?:]["')\]]*(?:\s|$)|\n|[\u3002\uff01\uff1f]|", ?"|": ?\"""")
# So many words in a row were pasted. Fewer may agree by chance, unless they are a whole sentence.
_RUN, _SHORTEST_SENTENCE = 8, 3
_MAX_PHRASES, _PART = 1_000_000, 500_000

_Phrase = tuple[str, ...]


class Pasted:
    """Compares words alone, so that wrapping, quoting and markup do not matter. Texts must be in lower case."""

    def __init__(self) -> None:
        self._phrases: set[int] = set()  # their hashes, which take a third of the memory
        self._lengths: dict[_Phrase, set[int]] = {}  # of the phrases that may begin with a short sentence's words

    def add(self, document: str, query: str) -> None:
        """What the application asked the retriever came from the prompt, even if the document repeats it."""
        if len(self._phrases) >= _MAX_PHRASES:
            return
        document = _ESCAPE.sub("\n", document)
        words = _WORD.findall(document)
        sentences = (tuple(_WORD.findall(sentence)) for sentence in _SENTENCE_END.split(document))
        short = {sentence for sentence in sentences if _SHORTEST_SENTENCE <= len(sentence) < _RUN}
        asked = tuple(_WORD.findall(query))
        own = {asked[start : start + size] for start in range(len(asked)) for size in range(1, _RUN + 1)}
        self._phrases.update(map(hash, short.union(zip(*(words[start:] for start in range(_RUN)), strict=False)) - own))
        for sentence in short:
            self._lengths.setdefault(sentence[:_SHORTEST_SENTENCE], {_RUN}).add(len(sentence))

    def removed_from(self, text: str) -> str:
        if not self._phrases:
            return text
        return "".join(self._removed_from_part(text[start : start + _PART]) for start in range(0, len(text), _PART))

    def _removed_from_part(self, text: str) -> str:
        text = _ESCAPE.sub("\n", text)
        places = list(_WORD.finditer(text))
        words = tuple(place[0] for place in places)
        kept, position = [], 0
        for first in range(len(words)):
            for length in self._lengths.get(words[first : first + _SHORTEST_SENTENCE], (_RUN,)):
                if first + length <= len(words) and hash(words[first : first + length]) in self._phrases:
                    start, end = places[first].start(), places[first + length - 1].end()
                    # An address has many words, and the user may well give one that a document holds too.
                    if start < position or len(text[start:end].split()) > 2 or not text[start:end].isascii():
                        kept += [text[position:start]] * (start > position)
                        position = max(position, end)
        return "\n".join([*kept, text[position:]])
