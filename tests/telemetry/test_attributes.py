from pathlib import PurePosixPath

import pytest
from google.protobuf.json_format import MessageToDict

from otel_trajeval.telemetry.attributes import any_value


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (None, {}),
        (False, {"boolValue": False}),
        (-(2**63), {"intValue": str(-(2**63))}),
        (2**63, {"stringValue": str(2**63)}),
        (0.0, {"doubleValue": 0.0}),
        (b"a", {"bytesValue": "YQ=="}),
        ("cut \ud83d", {"stringValue": "cut ?"}),
        ((), {"arrayValue": {}}),
        (
            {1: [2]},
            {"kvlistValue": {"values": [{"key": "1", "value": {"arrayValue": {"values": [{"intValue": "2"}]}}}]}},
        ),
        (PurePosixPath("a/b"), {"stringValue": "a/b"}),
    ],
)
def test_any_value_can_be_written(value, written):
    assert MessageToDict(any_value(value)) == written
