"""What is asked of the disk, since a test cannot cut the power."""

import fcntl
import os
import sys
from contextlib import closing

import pytest

from parley.files.disk import write_bytes
from parley.runtime.database import Format, open_database


@pytest.fixture
def synced(monkeypatch):
    """The inodes that were given to `fsync`."""
    inodes = []
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "fsync", lambda file: inodes.append(os.fstat(file).st_ino))
    return inodes


@pytest.mark.parametrize("replace", [True, False])
def test_a_new_file_is_synced_and_then_its_folder(tmp_path, synced, replace):
    write_bytes(tmp_path / "a.key", b"secret", replace=replace)
    assert synced == [(tmp_path / "a.key").stat().st_ino, tmp_path.stat().st_ino]


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, synced, monkeypatch):
    asked = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, command: asked.append(command))
    write_bytes(tmp_path / "a.key", b"secret")
    assert (asked, synced) == ([51, 51], [])


def test_a_database_syncs_in_full_and_so_do_its_new_folders(tmp_path, synced):
    format = Format("a.db", 1, ["CREATE TABLE notes (text)"])
    with closing(open_database(tmp_path / "data/Ana", format, "group", "Ana")) as database:
        assert database.execute("PRAGMA fullfsync").fetchone() == (1,)
    assert set(synced) == {tmp_path.stat().st_ino, (tmp_path / "data").stat().st_ino}
