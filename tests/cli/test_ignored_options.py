import shlex

import click
import pytest

from otel_trajeval.cli import app
from tests.support.cli import trajeval
from tests.support.recordings import recording


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert trajeval("init").status == 0
    (tmp_path / "no-judge.yaml").write_text("processors: {trajeval: {}}")
    (tmp_path / "suite.yaml").write_text("tasks: [{id: refund}]")


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("report --config trajeval.yaml --policy policy.yaml", "--policy"),
        ("report --config trajeval.yaml --goldens g", "--goldens"),
        ("show FILE --format json --goldens g", "--goldens"),
        ("check FILE --config no-judge.yaml --policy policy.yaml --goldens g", "--config"),
        ("learn FILE --force", "--force"),
        ("gate FILE --suite suite.yaml --timeout 9s --concurrency 2", "--timeout and --concurrency"),
        ("gate FILE --suite suite.yaml --run ''", "--run"),
        ("validate --config trajeval.yaml --runs-per-day 9 --like FILE", "--like"),
        ("golden add FILE --task t --regression --match effects", "--match"),
        ("golden add FILE --task t --regression --force", "--force"),
        ("golden add FILE --task t --config trajeval.yaml --policy policy.yaml --goldens g", "--config"),
        ("golden update FILE --task t --config trajeval.yaml --policy policy.yaml --goldens g", "--config"),
        ("golden stale FILE --config trajeval.yaml --policy policy.yaml --goldens g", "--config"),
        ("golden list --config trajeval.yaml --goldens g", "--config"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(line, ignored):
    done = trajeval(*(recording("pydantic-ai-native/loop") if word == "FILE" else word for word in shlex.split(line)))
    assert (done.status, done.output) == (2, "")
    assert done.errors.startswith(f"trajeval: {ignored} would be ignored: ")


def single_valued_options(command, path=()):
    for name, child in getattr(command, "commands", {}).items():
        yield from single_valued_options(child, (*path, name))
    for option in command.params:
        if isinstance(option, click.Option) and not (option.is_flag or option.multiple):
            yield path, option.opts


def test_no_command_takes_a_value_twice():
    options = list(single_valued_options(app))
    assert (("golden", "add"), ["--policy"]) in options
    for path, names in options:
        done = trajeval(*path, names[0], "1", names[-1], "2")
        assert (done.status, done.errors) == (2, f"trajeval: {names[0]} is given more than once, and takes one value\n")
