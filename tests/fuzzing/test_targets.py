import random

import pytest

from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeded_changes_break_nothing(name):
    """The targets hold the assertions. Against the compiled wheel, this also finds an annotation that is wrong."""
    chance = random.Random(0)
    for _ in range(300):
        TARGETS[name](chance.randbytes(chance.choice([6, 12, 40, 200])))
