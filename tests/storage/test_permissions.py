import os
import stat
from contextlib import suppress

from otel_trajeval.history import parquet
from otel_trajeval.storage.folder import claim_folder
from tests.support import spans
from tests.support.service import Service


def open_to_others(*paths):
    found = []
    for path in paths:
        with suppress(FileNotFoundError):  # a scratch file
            found += [path.name] * bool(stat.S_IMODE(path.stat().st_mode) & 0o077)
    return found


def test_all_that_the_service_writes_is_its_owners_alone_whatever_the_umask(tmp_path):
    storage, umask = tmp_path / "volume", os.umask(0)
    try:
        storage.mkdir()
        (storage / "state.db").touch()
        service = Service(tmp_path, storage="volume", sampling={"percentage": 100})
    finally:
        os.umask(umask)
    with service:
        (tmp_path / "kept.pb").unlink()  # as logrotate does
        service.grpc(spans.request(spans.agent(1, None, "supervisor")))
        service.wait_for(lambda: service.events("trajectory") and (tmp_path / "kept.pb").exists(), "the verdict")
        written = [storage, *storage.rglob("*"), tmp_path / "events.jsonl", tmp_path / "kept.pb"]
        assert {".segment", ".db", ".db-wal"} <= {path.suffix for path in written}
        assert open_to_others(*written) == []


def test_so_are_the_scratch_files_of_history(tmp_path):
    umask = os.umask(0)
    try:
        with parquet.writing(tmp_path) as (connection, folder):
            for _ in range(2):
                assert parquet.from_lines(connection, folder, "updates", []).startswith(b"PAR1")
                assert len(list(folder.iterdir())) == 2
                assert open_to_others(folder, *folder.iterdir()) == []
    finally:
        os.umask(umask)


def test_the_folders_above_a_workers_are_made_private_too(tmp_path):
    with claim_folder(tmp_path / "storage" / "worker-1"):
        assert open_to_others(*tmp_path.rglob("*")) == []


def test_a_folder_with_other_things_in_it_is_left_as_it_is_with_a_warning(tmp_path, caplog):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    with claim_folder(tmp_path):
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert "is open to other users" in caplog.text
