"""What is remembered of names stays within its bounds."""

from otel_trajeval.model.memo import Memo


def counting():
    asked = []
    return asked, Memo(lambda name: asked.append(name) or name.upper())


def test_a_name_is_worked_out_once():
    asked, memo = counting()
    assert [memo.of(name) for name in ("a", "", "a", "")] == ["A", "", "A", ""]
    assert asked == ["a", ""]


def test_a_long_name_is_not_kept():
    asked, memo = counting()
    assert memo.of("a" * 257) == memo.of("a" * 257) == "A" * 257
    assert len(asked) == 2


def test_it_starts_anew_when_it_is_full():
    asked, memo = counting()
    for name in ("first", *map(str, range(4096)), "first", "first"):
        memo.of(name)
    assert asked.count("first") == 2
