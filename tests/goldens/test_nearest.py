import random
import subprocess
import sys

import pytest

from benchmarks.lookup import library_of, plain_distances, strayed
from otel_trajeval.goldens import Library
from otel_trajeval.goldens.nearest import Index
from tests.support.goldens import golden, want
from tests.support.policies import call, thought, typed


def nearest(goldens, *steps, **fields):
    found, comparison = Library(goldens).compare(typed(*steps, **fields))
    return found and found.task_id, comparison


def path(task, names, **fields):
    return golden(*map(want, names), task_id=task, **fields)


def test_the_nearest_path_wins_and_kinds_that_the_golden_lacks_do_not_count():
    task, comparison = nearest([path("one", "abc"), path("two", "xyz")], thought(), *map(call, "abd"), thought())
    assert (task, comparison.paired_by, comparison.distance) == ("one", "nearest", 0.333)


def test_a_run_that_names_its_task_gets_that_golden_however_far():
    task, comparison = nearest([path("one", "abc"), path("two", "xyz")], *map(call, "abc"), task_id="two")
    assert (task, comparison.paired_by, comparison.distance) == ("two", "task", 1)


def test_actors_count_where_both_name_them():
    goldens = [golden(want("a", actor=actor), task_id=actor) for actor in ("clerk", "desk")]
    assert nearest(goldens, call("a"))[0] == "desk"
    assert nearest(goldens, call("a", actor=None))[1].distance == 0


@pytest.mark.parametrize(("query", "task"), [("Where is my PARCEL?", "parcel"), ("我的发票在哪里", "invoice")])
def test_the_querys_words_break_a_tie(query, task):
    goldens = [
        path("other", "ab"),
        path("parcel", "ab", query="find a parcel"),
        path("invoice", "ab", query="查找发票"),
    ]
    assert nearest(goldens, *map(call, "ab"), query=query)[0] == task


def test_the_divergence_filters_before_the_words_do():
    goldens = [path("once", "a", query="poll the job"), path("often", "a" * 8, query="something else")]
    assert nearest(goldens, *map(call, "a" * 8), query="poll the job")[0] == "often"


def test_the_divergence_is_a_signal_of_its_own():
    _, same = nearest([path("one", "ab")], *map(call, "ab"))
    _, looping = nearest([path("one", "ab")], *map(call, "a" * 15 + "b"))
    assert (same.divergence, same.note) == (0, None)
    assert looping.divergence > 1
    assert looping.note == "8 times the golden's tool calls"


def test_beyond_the_limit_there_is_no_golden_and_the_comparison_says_so():
    task, comparison = nearest([path("one", "abc", query="hello")], *map(call, "xyz"), query="hello")
    assert (task, comparison.paired_by) == (None, "none")
    assert "no golden is near" in comparison.note


def test_only_goldens_of_the_runs_service_compete():
    goldens = [path("theirs", "abc", service="clinic"), path("ours", "abd", service="shop")]
    assert nearest(goldens, *map(call, "abc"), service="shop")[0] == "ours"
    assert nearest(goldens, *map(call, "abc"), service="bank")[1].paired_by == "none"
    assert nearest([*goldens, path("anyones", "ab")], *map(call, "abc"), service="bank")[0] == "anyones"


def test_a_regression_case_is_no_example():
    assert nearest([path("bad", "ab", regression=["retry_storm"])], *map(call, "ab"))[0] is None


def test_the_index_gives_the_distances_of_a_plain_scan():
    rng = random.Random(3)
    goldens = library_of(60, rng)
    index = Index(goldens, actors=True)
    for each in goldens[:10]:
        run = strayed(each, rng)
        assert [*index.distances(run)] == pytest.approx(plain_distances(run, goldens))


def test_the_version_follows_the_content_and_not_the_order():
    one, two = path("one", "ab"), path("two", "ab")
    assert Library([one, two]).version == Library([two, one]).version != Library([one, path("two", "ac")]).version


def test_checking_a_run_of_no_task_imports_nothing_heavy():
    program = """
import sys
from pathlib import Path
import otel_trajeval.cli, otel_trajeval.service.server
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
Evaluator.load(None, Path("goldens")).evaluate(Trajectory(steps=[]))
print(*{"numpy", "rapidfuzz", "openai", "anthropic"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b"\n"
