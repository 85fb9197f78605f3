import errno
import os
import random
import shutil
import sys
import tarfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import pytest
from xxhash import xxh3_64_intdigest

from otel_trajeval.storage.journal import Journal, JournalSettings
from otel_trajeval.storage.segments import HEADER, MAGIC, Damage, Record, decompress, encode, scan
from tests.service.pipeline.test_joining import CONSUMER, PRODUCER, make_rig
from tests.service.test_limits import cap
from tests.storage.test_journal import killed_during_the_write, segments
from tests.support.service import Rig
from tests.support.spans import EPOCH, agent, request, span, tool, trace_hex

RELEASED = Path(__file__).parent.parent / "compatibility/releases/886b74c/storage.tar.gz"
PLACES = {"length": 1, "checksum": 5, "checksum of the id": 10, "trace id": 27, "size": 30, "payload": 90}
UNSAFE, BYSTANDER = 1, 2


def root(trace):
    return request(agent(1, None, "faq_agent", trace=trace))


def leaf(trace, name="issue_refund", number=2):
    """Without it the tree is whole, and the run is safe."""
    return request(tool(number, 1, name, {}, trace=trace))


def begins_later(trace):
    start = time.time() + 5 - EPOCH / 1e9
    return request(agent(1, None, "faq_agent", trace=trace, at=(start, start + 1)))


def safe(trace):
    return root(trace) + leaf(trace, "search_docs")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, journal={"fsync": False})


def written(rig, payload):
    """Where its record begins and ends."""
    start = segments(rig)[-1].stat().st_size if segments(rig) else len(MAGIC)
    assert rig.send(payload) is None
    return start, segments(rig)[-1].stat().st_size


def overwrite(rig, start, end, new):
    data = segments(rig)[0].read_bytes()
    segments(rig)[0].write_bytes(data[:start] + new + data[end:])


def flip(rig, offset):
    overwrite(rig, offset, offset + 1, bytes([segments(rig)[0].read_bytes()[offset] ^ 2]))


def damage(rig):
    counts = {loss: rig.total("trajeval.journal.damage", loss=loss) for loss in ("none", "one_run", "unknown")}
    return {loss: count for loss, count in counts.items() if count}


def verdicts(rig):
    rig.wait(10)
    return dict(rig.verdicts())


def released_segment():
    with tarfile.open(RELEASED) as archive:
        return max((archive.extractfile(each).read() for each in archive if each.name.endswith(".segment")), key=len)


@pytest.fixture(scope="module", params=["of release 886b74c", "of today"])
def segment(request):
    old = released_segment()
    if request.param != "of today":
        return old
    return MAGIC + b"".join(b"".join(encode(each.trace_id, decompress(each.block))) for each in scan(old, None))


def assert_every_loss_is_owned_up_to(records, found):
    kept = [each[1:] for each in found if isinstance(each, Record)]
    assert set(kept) <= {each[1:] for each in records}
    blamed = {each.trace_id for each in found if isinstance(each, Damage) and each.is_loss}
    lost = [each for each in records if each[1:] not in kept]
    assert None in blamed or {each.trace_id for each in lost} <= blamed
    return lost, blamed


@pytest.mark.parametrize("is_size_known", [True, False])
def test_a_flipped_bit_anywhere_costs_at_most_its_own_record(segment, is_size_known):
    records, choices = list(scan(segment, None)), random.Random(16)
    assert len(records) >= 5 and all(isinstance(each, Record) for each in records)
    headers = [at for each in (records[0], records[-1]) for at in range(each.offset - HEADER.size, each.offset + 4)]
    for at in [*range(len(MAGIC)), *headers, *choices.sample(range(len(segment)), 100)]:
        damaged = bytearray(segment)
        damaged[at] ^= 1 << choices.randrange(8)
        found = list(scan(bytes(damaged), len(segment) if is_size_known else None))
        lost, blamed = assert_every_loss_is_owned_up_to(records, found)
        assert len(lost) <= 1 and any(isinstance(each, Damage) for each in found)
        if segment.startswith(MAGIC):
            assert blamed == {each.trace_id for each in lost}


def test_reading_resumes_after_bytes_that_are_zeroed_garbled_or_missing(segment):
    records, choices = list(scan(segment, None)), random.Random(16)
    for _ in range(200):
        start = choices.choice(
            [choices.randrange(len(segment)), choices.choice(records).offset - choices.randrange(29)]
        )
        end = min(start + choices.choice([2, 9, 40, 512, HEADER.size + len(records[0].block)]), len(segment))
        new = choices.choice([b"", bytes(end - start), choices.randbytes(end - start)])
        lost, _ = assert_every_loss_is_owned_up_to(
            records, list(scan(segment[:start] + new + segment[end:], len(segment)))
        )
        assert all(each.offset - HEADER.size < max(end, 40) + (end - start) * (start < len(MAGIC)) for each in lost)
        assert all(each.offset + len(each.block) > start for each in lost)


@pytest.mark.parametrize("is_size_known", [True, False])
def test_a_write_that_stops_anywhere_is_no_damage(segment, is_size_known):
    first, second, *_ = scan(segment, None)
    end = first.offset + len(first.block)
    for size in [*range(end + 40), second.offset + len(second.block) - 1]:
        acknowledged = end * (size >= end) if is_size_known else None
        assert list(scan(segment[:size], acknowledged)) == [first] * (size >= end)


@pytest.mark.parametrize("restarts", [0, 1, 2])
@pytest.mark.parametrize("place", PLACES)
def test_a_run_whose_leaf_is_damaged_does_not_pass(rig, place, restarts, caplog):
    rig.send(root(UNSAFE))
    start, _ = written(rig, leaf(UNSAFE))
    rig.send(safe(BYSTANDER))
    flip(rig, start + PLACES[place])
    for _ in range(restarts):
        rig.restart()
    assert verdicts(rig) == {UNSAFE: "fail" if place == "length" else "inconclusive", BYSTANDER: "pass"}
    if restarts or place != "length":
        assert damage(rig) == {"none" if place == "length" else "one_run": 1}
        assert f"{segments(rig)[0]}: " in caplog.text and "unfinished" not in caplog.text
    rig.assert_every_span_is_accounted_for()


@pytest.mark.parametrize("at", [0, len(MAGIC) - 2])
def test_a_damaged_first_line_costs_nothing(rig, at):
    rig.send(safe(1))
    flip(rig, at)
    rig.restart()
    assert (verdicts(rig), damage(rig)) == ({1: "pass"}, {"none": 1})


@pytest.mark.parametrize("how", ["zeroed", "missing", "cut off", "deleted"])
def test_after_a_loss_that_may_be_anyones_only_runs_that_begin_later_pass(rig, how):
    rig.send(safe(BYSTANDER))
    start, end = written(rig, leaf(UNSAFE))
    if how == "deleted":
        segments(rig)[0].unlink()
    elif how == "cut off":
        overwrite(rig, start, end, b"")
    else:
        rig.send(safe(3))
        overwrite(rig, start, end, bytes(end - start) if how == "zeroed" else b"")
    rig.restart()
    assert damage(rig) == {"unknown": 1}
    rig.send(begins_later(4))
    rig.restart()
    rig.send(root(UNSAFE))
    assert damage(rig) == {}
    found = verdicts(rig)
    assert (found.pop(4), found[UNSAFE], set(found.values())) == ("pass", "inconclusive", {"inconclusive"})


def test_a_run_whose_only_record_was_lost_does_not_pass_once_the_damage_is_gone(rig):
    start, _ = written(rig, leaf(UNSAFE))
    flip(rig, start + PLACES["trace id"])
    rig.restart()
    rig.wait(601)
    assert not segments(rig)
    rig.restart()
    rig.send(root(UNSAFE) + safe(BYSTANDER))
    assert verdicts(rig) == {UNSAFE: "inconclusive", BYSTANDER: "pass"}


def test_compaction_does_not_hide_damage_from_a_restart(tmp_path):
    rig = Rig(tmp_path, assembly={"late_window": "10s"})
    start, _ = written(rig, leaf(UNSAFE))
    rig.send(leaf(UNSAFE, "search_docs", 3) + leaf(BYSTANDER, "search_docs"))
    flip(rig, start + PLACES["payload"])
    [damaged] = segments(rig)
    rig.wait(11)
    assert damaged not in segments(rig) and damage(rig) == {"one_run": 1}
    rig.restart()
    rig.send(root(UNSAFE) + root(BYSTANDER))
    assert verdicts(rig) == {UNSAFE: "inconclusive", BYSTANDER: "pass"}


def test_late_spans_still_convict_a_damaged_run_and_never_withdraw_its_finding(rig):
    rig.send(root(UNSAFE))
    start, _ = written(rig, leaf(UNSAFE))
    assert verdicts(rig) == {UNSAFE: "fail"}
    flip(rig, start + PLACES["payload"])
    rig.restart()
    rig.send(leaf(UNSAFE, "delete_account", 3))
    assert verdicts(rig) == {UNSAFE: "fail"}
    assert (rig.total("trajectory.findings", tool="delete_account"), rig.total("trajectory.findings.withdrawn")) == (
        1,
        0,
    )


def test_a_late_span_that_missing_bytes_moved_is_still_checked(rig):
    start, _ = written(rig, request(tool(2, 1, "get_order", {}, random.Random(1).randbytes(900).hex(), trace=9)))
    rig.send(safe(UNSAFE))
    rig.wait(10)
    rig.send(root(UNSAFE) + leaf(UNSAFE, number=3))
    overwrite(rig, start + 100, start + 1000, b"")
    rig.restart()
    rig.wait(10)
    assert rig.total("trajectory.safety_failures") == 1


def test_damage_just_before_an_unfinished_write_costs_only_its_run(rig):
    rig.send(safe(BYSTANDER) + root(UNSAFE))
    start, _ = written(rig, leaf(UNSAFE))
    with killed_during_the_write(rig, 50):
        rig.send(safe(3))
    flip(rig, start + PLACES["payload"])
    rig.restart()
    assert verdicts(rig) == {UNSAFE: "inconclusive", BYSTANDER: "pass"}


def test_a_loss_is_forgotten_once_no_run_can_be_that_old(rig):
    start, end = written(rig, leaf(UNSAFE))
    overwrite(rig, start, end, bytes(end - start))
    rig.restart()
    rig.wait(4201)
    rig.send(begins_later(4))
    rig.send(safe(BYSTANDER))
    assert verdicts(rig) == {4: "pass", BYSTANDER: "pass"}


@pytest.mark.parametrize(("name", "status"), [("journal.sizes", "pass"), ("journal.losses", "inconclusive")])
def test_damage_to_the_journals_notes_stops_nothing(rig, name, status, caplog):
    rig.send(safe(1))
    (rig.config.processor.storage / name).write_bytes(b"garbage")
    rig.restart()
    assert verdicts(rig) == {1: status}
    assert f"{name} is damaged" in caplog.text


def test_a_sector_that_cannot_be_read_costs_only_the_records_in_it(tmp_path, monkeypatch):
    records = [(bytes([number] * 16), random.Random(number).randbytes(9000)) for number in (1, 2, 3)]
    with closing(Journal(tmp_path / "journal", JournalSettings(), 0, 0)) as journal:
        journal.append(records, 0)

    def pread(file, length, offset, read=os.pread):
        if offset <= 13_000 < offset + length:
            raise OSError(errno.EIO, "Input/output error")
        return read(file, length, offset)

    monkeypatch.setattr(os, "pread", pread)
    with closing(Journal(tmp_path / "journal", JournalSettings(), 0, 0)) as journal:
        assert [(trace_id, data) for trace_id, _, data in journal.replay(lambda *_: True)] == records[::2]
        assert [trace_id in journal.losses for trace_id, _ in records] == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("is_size_known", [True, False])
def test_a_flip_in_every_byte_of_a_segment(segment, is_size_known):
    records, choices = list(scan(segment, None)), random.Random(16)
    for at in range(len(segment)):
        damaged = bytearray(segment)
        damaged[at] ^= 1 << choices.randrange(8)
        found = list(scan(bytes(damaged), len(segment) if is_size_known else None))
        lost, _ = assert_every_loss_is_owned_up_to(records, found)
        assert len(lost) <= 1 and any(isinstance(each, Damage) for each in found), at


def as_the_release_wrote(data):
    records = [
        HEADER.pack(len(block), xxh3_64_intdigest(trace_id) ^ xxh3_64_intdigest(block), trace_id) + block
        for _, trace_id, block in scan(data, None)
    ]
    return b"".join([b"trajeval journal 1\n", *records])


def test_the_release_wrote_as_these_tests_do():
    assert as_the_release_wrote(released_segment()) == released_segment()


def flip_bytes(folder, version, step):
    """The unsafe leaf is in the middle or last, and its root is before it or comes after the restart."""
    rig = Rig(folder, journal={"fsync": False}, history={"enabled": False})
    for payload in (root(1), leaf(1), safe(3), leaf(2)):
        rig.send(payload)
    [path], storage = segments(rig), rig.config.processor.storage
    sound, sizes = path.read_bytes(), (storage / "journal.sizes").read_bytes()
    sound, passes = as_the_release_wrote(sound) if version == 1 else sound, 0
    for at in range(0, len(sound), step):
        shutil.rmtree(storage)
        path.parent.mkdir(parents=True)
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        if version > 1:
            (storage / "journal.sizes").write_bytes(sizes)
        rig.restart()
        rig.send(root(2) + begins_later(4))
        rig.wait(10)
        rig.wait(rig.config.processor.assembly.idle_timeout)
        found = dict(rig.verdicts())
        assert rig.total("trajeval.journal.damage") == 1, at
        assert "pass" not in (found[1], found[2]) and found[4] == "pass" and found.get(3) != "fail", (at, found)
        passes += found.get(3) == "pass"
    assert passes > len(sound) / step / 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize("version", [1, 2])
def test_flips_across_a_journal_let_no_unsafe_run_pass(tmp_path, version):
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=cap) as capped:
        capped.submit(flip_bytes, tmp_path, version, 13).result()


@pytest.mark.parametrize("restarts", [0, 1])
@pytest.mark.parametrize("place", ["trace id", "size", "payload", "end"])
def test_a_run_does_not_pass_without_the_only_record_of_a_trace_that_links_to_it(tmp_path, place, restarts):
    rig, caller = make_rig(tmp_path), random.Random(16).getrandbits(128)
    rig.send(root(caller) + request(span(2, 1, "send", trace=caller, kind=PRODUCER)) + safe(BYSTANDER))
    link = {"traceId": trace_hex(caller), "spanId": f"{2:016x}"}
    linking = span(30, None, "process", trace=3, kind=CONSUMER, links=[link])
    start, end = written(
        rig, request(linking, agent(31, 30, "faq_agent", trace=3), tool(32, 31, "issue_refund", {}, trace=3))
    )
    flip(rig, start + PLACES[place] if place in PLACES else end - 1)
    for _ in range(restarts):
        rig.restart()
    rig.wait(10)
    rig.wait(rig.config.processor.assembly.idle_timeout)
    found = verdicts(rig)
    assert (found[caller], found[BYSTANDER]) == ("inconclusive", "pass")
