import pytest

from tests.support.fleet import Fleet
from tests.support.outside import Outside


@pytest.fixture
def outside():
    with Outside() as world:
        yield world


@pytest.fixture
def fleet(tmp_path, kafka, redis, outside):
    with Fleet(tmp_path, kafka, redis, outside) as started:
        yield started
        for member in started.members.values():
            assert "Traceback" not in member.log
