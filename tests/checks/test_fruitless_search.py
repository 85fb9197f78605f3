import pytest

from tests.support.policies import call, levels, thought, typed, user, verdict_of


def warns(*steps, **fields):
    return "fruitless_search" in levels(verdict_of({}, typed(*steps, **fields)))


def asking(tool, result, queries=("red hat", "hat", "cap", "headwear"), **fields):
    return [call(tool, {"q": q}, result and result.replace("QUERY", q), **fields) for q in queries]


def test_ever_wider_searches_are_reported_though_the_last_finds_something():
    empty = [call("find_slots", {"calendar": "general", "days": days}, "[]") for days in (1, 3, 7, 14, 30)]
    run = typed(*empty, call("find_slots", {"calendar": "general", "days": 60}, "14 March"))
    assert verdict_of({}, run).structural_flags == ["fruitless_search:find_slots:5"]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("catalogue", "[]"),
        ("catalogue", '{"items": [], "total": 0}'),
        ("catalogue", '{"query": "QUERY", "results": []}'),
        ("catalogue", "No products match 'QUERY'."),
        ("list_products", ""),
        ("search", '{"query": "QUERY", "hits": [], "took": 3}'),
        ("webSearch", "Keine Treffer für QUERY"),
    ],
)
def test_nothing_has_many_forms(tool, result):
    assert warns(*asking(tool, result))


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("bash", ""),
        ("get_stock", "in stock"),
        ("get_stock", "0"),
        ("get_product", '{"name": "QUERY", "price": 5, "tags": []}'),
        ("delete_product", "[]"),
        ("find_and_replace", "done"),
        ("search", '[{"name": "QUERY"}]'),
        ("search", None),
    ],
)
def test_an_acknowledgement_or_a_record_is_something(tool, result):
    assert not warns(*asking(tool, result))


def test_an_error_is_nothing_unless_it_is_transient():
    assert warns(*asking("search", None, error="ValueError: No emails found."))
    assert not warns(*asking("search", None, error="503"))


def test_only_searches_made_one_after_another_for_one_request_count():
    steps = asking("search", "[]")
    assert warns(*(one for step in steps for one in (thought(), step)))
    assert not warns(thought(), *steps)
    assert not warns(*steps[:2], user("Try caps."), *steps[2:])
    assert not warns(*steps[:2], call("search", {"q": "x"}, "[1]"), *steps[2:])
    assert not warns(*asking("search", "[]", "abab"))
