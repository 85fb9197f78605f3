import random

import pytest

from otel_trajeval.dialects.unpaired import Unpaired


def fits(call, result):
    return call[0] == result[0] if call[0] and result[0] else result[1] in (call[1], None)


@pytest.mark.parametrize("holds_results", [False, True])
def test_the_index_gives_what_a_scan_gives(holds_results):
    chance, taken = random.Random(0), 0
    for _ in range(200):
        unpaired, waiting = Unpaired(holds_results=holds_results), {}
        for number in range(30):
            one = chance.choice([None, "", *"123456"]), chance.choice([None, *"abc"])
            if chance.random() < 0.55:
                unpaired.add(*one, number)
                waiting[number] = one
                continue
            pairs = ((at, (one, other) if holds_results else (other, one)) for at, other in waiting.items())
            expected = next((at for at, pair in pairs if fits(*pair)), None)
            assert unpaired.take(*one) == expected
            taken += waiting.pop(expected, None) is not None
        assert unpaired.left() == list(waiting)
    assert taken > 1000
