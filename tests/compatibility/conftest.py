import json
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.compatibility.scenario import HERE, Backend, importing


@dataclass
class Release:
    folder: Path

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    @property
    def written_at(self):
        return self.json("release.json")["written_at"]

    @property
    def clock(self):
        """The environment of a process that starts just after the release has stopped."""
        return importing(HERE / "clock") | {"CLOCK_STARTS_AT": str(self.written_at)}

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        with tarfile.open(folder / "storage.tar.gz") as archive:
            archive.extractall(folder, filter="tar")
        return folder


@pytest.fixture(scope="module", params=sorted((HERE / "releases").iterdir()), ids=lambda folder: folder.name)
def release(request):
    return Release(request.param)


@pytest.fixture
def folder(release, tmp_path, monkeypatch):
    """A copy of the release's fixtures, as the working directory."""
    monkeypatch.chdir(tmp_path)
    return release.copy_to(tmp_path)


@pytest.fixture
def backend():
    with Backend() as server:
        yield server
