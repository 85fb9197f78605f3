"""Repeated figures, each printed as its median and range."""

import statistics
from collections import defaultdict


class Figures:
    def __init__(self):
        self._values = defaultdict(list)

    def add(self, name, value):
        self._values[name].append(value)

    def beside(self, name, ours, theirs):
        self.add(name, ours)
        self.add(f"{name}, over the peer's", ours / theirs)

    def show(self):
        for name, values in self._values.items():
            digits = 2 if max(values) < 20 else 0
            summary = (min(values), statistics.median(values), max(values))
            low, middle, high = (f"{value:,.{digits}f}" for value in summary)
            print(f"{name:64} {middle:>8}  ({low} to {high})", flush=True)
        self._values.clear()
