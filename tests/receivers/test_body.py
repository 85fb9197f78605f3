"""Every Content-Encoding that the Collector takes."""

import gzip
import json
import subprocess
import sys
import zlib

import cramjam
import pytest

from otel_trajeval.receivers.body import Rejected, decompress
from tests.services import programs
from tests.support.service import Service, export
from tests.support.spans import agent, request, tool, trace_hex

PLAIN = b"".join(b"%d spans " % number for number in range(20_000))
PACKERS = [
    ("gzip", lambda data: gzip.compress(data, 1)),
    ("zstd", cramjam.zstd.compress),
    ("zstd", lambda data: bytes(cramjam.zstd.compress(data[:9])) + bytes(cramjam.zstd.compress(data[9:]))),
    ("snappy", cramjam.snappy.compress_raw),
    ("snappy", cramjam.snappy.compress),
    ("x-snappy-framed", cramjam.snappy.compress),
    ("zlib", lambda data: zlib.compress(data, 1)),
    ("deflate", lambda data: zlib.compress(data, 1)),
    ("deflate", lambda data: zlib.compress(data, 1, -zlib.MAX_WBITS)),
    ("lz4", cramjam.lz4.compress),
]


def status_of(body, encoding, limit):
    with pytest.raises(Rejected) as rejection:
        decompress(body, encoding, limit)
    return rejection.value.status


@pytest.mark.parametrize(("encoding", "pack"), PACKERS)
def test_a_body_is_read_whole_or_rejected(encoding, pack):
    packed = bytes(pack(PLAIN))
    assert decompress(packed, encoding, len(PLAIN)) == PLAIN
    assert decompress(b"", encoding, 1) == b""
    assert {status_of(packed, encoding, limit) for limit in (len(PLAIN) - 1, len(PLAIN) - 2, 100)} == {413}
    assert {status_of(wrong, encoding, 1 << 20) for wrong in (packed[: len(packed) // 2], b"\x07 is junk")} == {400}


MEASURE = """
import pathlib, sys
from otel_trajeval.receivers.body import Rejected, decompress
import psutil
process, bodies = psutil.Process(), [(path.stem, path.read_bytes()) for path in pathlib.Path(sys.argv[1]).iterdir()]
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + (64 << 20),) * 2)
for encoding, body in bodies:
    try:
        decompress(body, encoding, 1 << 20)
    except Rejected as rejection:
        print(rejection.status)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_body_that_expands_far_past_the_limit_takes_little_memory(tmp_path):
    zeros = bytes(128 << 20)
    for number, (encoding, pack) in enumerate(PACKERS):
        (tmp_path / f"{encoding}.{number}").write_bytes(bytes(pack(zeros)))
    result = subprocess.run([sys.executable, "-c", MEASURE, tmp_path], capture_output=True, text=True)
    assert result.stdout.split() == ["413"] * len(PACKERS), result.stderr


@pytest.mark.services
@pytest.mark.timeout(900)
def test_the_collector_s_exporter_in_each_compression_and_encoding(collector_binary, tmp_path):
    compressions = ["none", "gzip", "zstd", "snappy", "x-snappy-framed", "zlib", "deflate", "lz4"]
    ways = [(compression, encoding) for compression in compressions for encoding in ("proto", "json")]
    with Service(tmp_path) as service:
        shared = {"endpoint": f"http://{service.addresses['OTLP HTTP']}"}
        exporters = {f"otlp_http/{c}-{e}": {**shared, "compression": c, "encoding": e} for c, e in ways}
        config = {
            "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "${env:COLLECTOR_OTLP}"}}}},
            "exporters": exporters,
            "service": {"pipelines": {"traces": {"receivers": ["otlp"], "exporters": list(exporters)}}},
        }
        (tmp_path / "collector.yaml").write_text(json.dumps(config))
        with programs.Collector(tmp_path / "collector", tmp_path / "collector.yaml", {}) as collector:
            export(
                collector.address, request(agent(1, None, "faq_agent"), tool(2, 1, "issue_refund", {}, PLAIN.decode()))
            )
            service.wait_total("trajeval_spans_received_total", 2 * len(ways))
        assert service.total("trajeval_spans_dropped_total", reason="duplicate") == 2 * (len(ways) - 1)
        assert service.status_of(trace_hex(1)) == "fail"
