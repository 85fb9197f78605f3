"""Fixtures for the real services. A test that uses one other than Redis or Prometheus has the marker `services`."""

import os
from contextlib import contextmanager

import pytest

from tests.services import programs, tools


@contextmanager
def needing_tools():
    try:
        yield
    except tools.MissingTool as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))


@pytest.fixture(scope="session")
def _kafka(tmp_path_factory):
    with needing_tools():
        broker = programs.Kafka(tmp_path_factory.mktemp("kafka"), secure=True)
    with broker:
        yield broker


@pytest.fixture
def kafka(_kafka):
    """One broker for every test. It is started again after a test that killed it."""
    _kafka.start()
    return _kafka


@pytest.fixture(scope="session")
def _object_store(tmp_path_factory):
    with needing_tools():
        store = programs.ObjectStore(tmp_path_factory.mktemp("object_store"))
    with store:
        yield store


@pytest.fixture
def object_store(_object_store):
    """One for every test. It is started again after a test that stopped it."""
    _object_store.start()
    return _object_store


@pytest.fixture
def redis(tmp_path):
    with needing_tools():
        server = programs.Redis(tmp_path / "redis")
    with server:
        yield server


@pytest.fixture(scope="session")
def program():
    """Finds one on PATH."""

    def find(name):
        with needing_tools():
            return tools.program(name, name)

    return find


@pytest.fixture
def collector_binary():
    with needing_tools():
        return tools.collector_binary()
