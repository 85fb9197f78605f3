"""Finds the golden most like a run that names no task."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.paths import View, signatures, view_of, without_repeats
from otel_trajeval.model import Trajectory
from otel_trajeval.model.trajectory import StepKind

Floats = NDArray[np.float64]

KINDS: tuple[str, ...] = get_args(StepKind)
# Goldens this close to the best count as tied with it.
_DISTANCE_TIE, _DIVERGENCE_TIE = 0.2, 1.0
_SMOOTHING = 0.5
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # Chinese and Japanese have no spaces, so each character is a word


class Neighbour(NamedTuple):
    golden: Golden
    distance: float
    divergence: float


class Index:
    def __init__(self, goldens: list[Golden], *, actors: bool) -> None:
        """Each signature becomes a character, and each path a string, which is what rapidfuzz is fastest on."""
        self._goldens = goldens
        self._letters: dict[str, str] = {}
        groups: defaultdict[View, dict[int, str]] = defaultdict(dict)
        for place, golden in enumerate(goldens):
            view = view_of(golden, actors=actors)
            path = without_repeats(signatures(golden, view))
            groups[view][place] = "".join(self._letters.setdefault(s, chr(len(self._letters) + 1)) for s in path)
        self._groups = [(view, np.array([*paths]), [*paths.values()]) for view, paths in groups.items()]
        self._histograms = np.array([_histogram(golden) for golden in goldens])
        self._counted = np.array([[kind in kinds for kind in KINDS] for kinds in (g.kinds for g in goldens)])
        self._queries = _Queries([golden.query for golden in goldens])

    def distances(self, run: Trajectory) -> Floats:
        """Edits over the longer path's length: 0 is the same path, and 1 has nothing in common."""
        distances = np.empty(len(self._goldens))
        for view, places, paths in self._groups:
            path = "".join(self._letters.get(signature, "\0") for signature in without_repeats(signatures(run, view)))
            distances[places] = cdist([path], paths, scorer=Levenshtein.normalized_distance, dtype=np.float64)[0]
        return distances

    def nearest(self, run: Trajectory, limit: float) -> Neighbour:
        """It is beyond `limit` only when every golden is."""
        distances = self.distances(run)
        least = distances.min()
        places = np.flatnonzero(distances <= max(least, min(least + _DISTANCE_TIE + 1e-9, limit)))
        divergences = self._divergences(run, places)
        score = self._queries.similarity(run.query)[places] - distances[places] - divergences * 1e-3
        score[divergences > divergences.min() + _DIVERGENCE_TIE] = -np.inf
        best = score.argmax()
        return Neighbour(self._goldens[places[best]], float(distances[places[best]]), float(divergences[best]))

    def _divergences(self, run: Trajectory, places: NDArray[np.intp]) -> Floats:
        """KL divergence in its general form, on counts. On shares, eight times each kind of step would look like 0."""
        seen, counted = np.array(_histogram(run)) + _SMOOTHING, self._counted[places]
        expected = self._histograms[places] + _SMOOTHING
        terms = seen * np.log(seen / expected) - seen + expected
        divergences: Floats = (terms * counted).sum(axis=1) / (expected * counted).sum(axis=1)
        return divergences


class _Queries:
    """Cosine similarity of word sets, with rare words weighing more."""

    def __init__(self, queries: list[str | None]) -> None:
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for place, query in enumerate(queries):
            for word in _words(query):
                holders[word].append(place)
        self._postings = {
            word: (np.array(places), math.log(1 + len(queries) / len(places)) ** 2) for word, places in holders.items()
        }
        squares = np.full(len(queries), 1e-9)
        for places, weight in self._postings.values():
            squares[places] += weight
        self._lengths = np.sqrt(squares)

    def similarity(self, query: str | None) -> Floats:
        products, square = np.zeros(len(self._lengths)), 1e-9
        for word in sorted(_words(query) & self._postings.keys()):
            places, weight = self._postings[word]
            products[places] += weight
            square += weight
        cosines: Floats = products / (self._lengths * math.sqrt(square))
        return cosines


def _words(text: str | None) -> set[str]:
    return set(_WORD.findall((text or "")[:4000].casefold()))


def _histogram(run: Trajectory) -> list[int]:
    counts = Counter[str](step.kind for step in run.steps)
    return [counts[kind] for kind in KINDS]
