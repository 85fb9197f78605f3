import multiprocessing
import os
import random
import sqlite3
from contextlib import closing

import pytest

from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.model import InputError
from otel_trajeval.storage import damage
from otel_trajeval.storage.database import Database
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.damage import DAMAGES

MIGRATIONS = ["CREATE TABLE item (name TEXT PRIMARY KEY, value TEXT)"]
ROWS = [(f"item {number}", "x" * 100) for number in range(100)]


def fill(database):
    with database.transaction() as sql:
        sql.executemany("INSERT INTO item VALUES (?, ?)", ROWS)


def rows_of(database):
    with database.transaction() as sql:
        return sql.execute("SELECT name, value FROM item").fetchall()


@pytest.fixture
def path(tmp_path):
    with closing(Database(tmp_path / "ledger.db", MIGRATIONS)) as database:
        fill(database)
    return tmp_path / "ledger.db"


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_file_is_named_and_left_as_it_is_until_it_is_replaced(path, how):
    sound = path.read_bytes()
    DAMAGES[how](path)
    damaged = path.read_bytes()
    damage.check_folder(path.parent)
    with closing(Database(path, MIGRATIONS)) as database:
        with pytest.raises(damage.Damaged, match=f"{path} is damaged"):
            rows_of(database)
        assert str(path) in database.problem and str(damage.noted(path)) == database.problem
    assert path.read_bytes() == damaged

    path.write_bytes(sound)
    damage.check_folder(path.parent)
    with closing(Database(path, MIGRATIONS)) as database:
        assert (rows_of(database), database.problem) == (ROWS, None)


def test_a_note_does_not_outlive_its_file(path):
    damage.note(path, "a test")
    path.unlink()
    with closing(Database(path, MIGRATIONS)) as database:
        assert rows_of(database) == []


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_cache_is_set_aside_and_made_again(path, how, caplog):
    DAMAGES[how](path)
    damaged = path.read_bytes()
    with closing(Database(path, MIGRATIONS, is_cache=True)) as database:
        assert rows_of(database) == []
    assert (path.parent / "damaged" / path.name).read_bytes() == damaged
    assert f"{path} is damaged" in caplog.text and damage.noted(path) is None


def test_a_cache_that_is_damaged_in_use_fails_once(path):
    with closing(Database(path, MIGRATIONS, is_cache=True)) as database:
        DAMAGES["pages"](path)
        with pytest.raises(damage.Damaged):
            rows_of(database)
        fill(database)
        assert rows_of(database) == ROWS


def test_damage_that_a_cache_of_pages_hides_is_found_by_the_patrol(path, monkeypatch):
    with closing(Database(path, MIGRATIONS)) as database:
        rows_of(database)
        damage.patrol(path.parent)
        assert damage.noted(path) is None
        path.write_bytes(bytes(path.stat().st_size))
        assert rows_of(database) == ROWS
        damage.patrol(path.parent)
        monkeypatch.setattr("time.monotonic", lambda: float("inf"))
        with pytest.raises(damage.Damaged):
            rows_of(database)


@pytest.mark.slow
def test_no_flipped_bit_gives_an_error_that_does_not_name_the_file(tmp_path):
    path, entries, choices = tmp_path / "ledger.db", dict(ROWS), random.Random(16)
    with closing(SqliteLedger(path)) as ledger:
        ledger.record(entries, 1000)
    sound, errors = path.read_bytes(), []
    for at in [*range(120), *choices.sample([at for at, byte in enumerate(sound) if byte], 400)]:
        for each in tmp_path.iterdir():
            each.unlink()
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << choices.randrange(8)]) + sound[at + 1 :])
        damage.check_folder(tmp_path)
        try:
            with closing(SqliteLedger(path)) as ledger:
                ledger.record(entries | {"new": "entry"}, 1000)
        except LedgerUnavailable as error:
            errors.append(str(error))
            assert damage.noted(path), (at, error)
        except InputError as error:
            errors.append(str(error))
            assert 60 <= at < 64, (at, error)  # a higher version cannot be told from a newer release's
    assert len(errors) > 100 and all(str(path) in error for error in errors)


def test_a_full_disk_is_named_and_is_no_damage(path):
    with closing(Database(path, MIGRATIONS)) as database:
        with pytest.raises(sqlite3.Error, match=f"{path}: database or disk is full"), database.transaction() as sql:
            sql.execute("PRAGMA max_page_count=1")
            sql.execute("INSERT INTO item VALUES ('large', zeroblob(100000))")
        assert (rows_of(database), damage.noted(path)) == (ROWS, None)


def test_a_sync_beside_a_reader_syncs_the_log_that_it_cannot_empty(tmp_path, monkeypatch):
    path, log, synced = tmp_path / "state.db", tmp_path / "state.db-wal", []
    with closing(Database(path, MIGRATIONS)) as database, closing(sqlite3.connect(path)) as backup:
        backup.executescript("BEGIN; SELECT * FROM item")
        fill(database)
        monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
        database.sync()
        assert synced == [log.stat().st_ino] and log.stat().st_size > 0

        def fail(_):
            raise OSError(5, "Input/output error")

        monkeypatch.setattr(os, "fsync", fail)
        with pytest.raises(sqlite3.Error, match=r"state\.db: .*Input/output error"):
            database.sync()
        backup.rollback()
        database.sync()
        assert log.stat().st_size == 0


def claim_all(folder, name, barrier, results):
    """Each round, all open a new file at once and race for the same keys."""
    won = []
    try:
        for number in range(20):
            barrier.wait(60)
            with closing(SqliteLedger(folder / f"{number}.db")) as ledger:
                for key in map(str, range(20)):
                    held = ledger.record({f"{key}a": name, f"{key}b": name}, 1000)
                    assert len(set(held.values())) == 1 and ledger.look_up([*held]) == held
                    won += [(number, key)] * (name in held.values())
    except Exception as error:
        barrier.abort()
        won = [repr(error)]
    results.put(won)


@pytest.mark.slow
def test_processes_that_share_a_ledger_each_open_it_and_only_one_wins_each_key(tmp_path):
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(4), context.Queue()
    children = [context.Process(target=claim_all, args=(tmp_path, name, barrier, results)) for name in "abcd"]
    for child in children:
        child.start()
    try:
        won = [each for _ in children for each in results.get(timeout=100)]
    finally:
        for child in children:
            child.kill()
            child.join()
    assert len(won) == len(set(won)) == 400, won
