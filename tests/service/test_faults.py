"""The short form of `make faults`."""

import pytest

from tests.service import faults
from tests.services.plugin import needing_tools


@pytest.mark.services
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("intake", "processes"), [("otlp", 2), ("kafka", 1)])
def test_nothing_is_lost_under_faults(tmp_path, intake, processes):
    with needing_tools():
        counts = faults.trial(tmp_path, intake, 1500, processes)
    assert counts["runs acknowledged"] == counts["runs with a verdict"] == 1500
    assert counts["in flight at the faults"] > 0 < counts["judge calls failed"]
    assert faults.breaches(counts) == []
