"""Copies a folder into a backup while its daemons, and its broker if it has one, keep working."""

import asyncio
import os
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from parley import clock
from parley.backup.container import FILES, MANIFEST, WARNING, Manifest, Streams, new_entry
from parley.backup.streams import as_admin, copy_streams, read_consumers
from parley.broker import address
from parley.broker.archive.archiver import PAUSE_FILE
from parley.files.disk import StrPath, writing
from parley.files.host import HostFolder
from parley.files.locks import try_lock
from parley.protocol.errors import InputError
from parley.protocol.times import to_instant

# What SQLite keeps beside a database that is open, and what a broker writes anew at each start.
_JOURNALS = (".db-wal", ".db-shm", ".db-journal")
_MADE_AT_START = ("lock", "nats-server.conf", address.FILE_NAME)


async def back_up(data: StrPath, out: StrPath) -> Manifest:
    """Write a new file, whole or not at all, that only its owner can read."""
    folder, out = Path(data).absolute(), Path(out)
    if not folder.is_dir() or not any(folder.iterdir()):
        raise InputError(f"{data} is no folder, or is empty")
    if out.exists():
        raise InputError(f"{out} exists already; a backup never replaces a file")
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is inside {data}; keep the backup somewhere else")
    taken = to_instant(clock.now()).isoformat(timespec="seconds")
    with writing(out, replace=False) as file, zipfile.ZipFile(file, "w") as backup:
        streams = await _copy(_Copier(backup, folder, out.absolute().parent))
        manifest = Manifest("parley-backup/1", WARNING, taken, streams)
        with new_entry(backup, MANIFEST) as entry:
            entry.write(msgspec.json.encode(manifest))
        backup.comment = WARNING.encode()
    return manifest


class _Copier:
    def __init__(self, backup: zipfile.ZipFile, folder: Path, scratch: Path) -> None:
        self.backup, self.folder, self._scratch = backup, folder, scratch

    async def copy(self, source: Path, place: Path, leave: Collection[Path] = ()) -> None:
        """Add `source` as if it lay at `place` in the folder. Links are followed."""
        try:
            await asyncio.to_thread(self._add, source, place, leave)
        except OSError as error:
            raise InputError(f"cannot copy {error.filename or source}: {error.strerror}") from None

    def _add(self, source: Path, place: Path, leave: Collection[Path]) -> None:
        name = FILES + place.relative_to(self.folder).as_posix()
        if source in leave or source.name.endswith(_JOURNALS):
            return
        if source.is_dir():
            self.backup.mkdir(name, 0o700)
            for child in sorted(source.iterdir()):
                self._add(child, place / child.name, leave)
        elif source.is_file():
            with ExitStack() as stack:
                if source.suffix == ".db" and source.name != "index.db":  # nats-server's own
                    source = stack.enter_context(self._still_copy(source))
                with suppress(FileNotFoundError):  # a draft, which has just been renamed
                    file = stack.enter_context(source.open("rb"))
                    shutil.copyfileobj(file, stack.enter_context(new_entry(self.backup, name)))

    @contextmanager
    def _still_copy(self, database: Path) -> Iterator[Path]:
        """As of one instant. Its writers go on meanwhile."""
        with tempfile.TemporaryDirectory(prefix=".parley-", dir=self._scratch) as scratch:
            copy = Path(scratch, database.name)
            try:
                with (
                    closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as live,
                    closing(sqlite3.connect(copy)) as still,
                ):
                    live.backup(still)
            except sqlite3.Error as error:
                raise InputError(f"cannot copy {database}: {error}") from None
            yield copy


async def _copy(copier: _Copier) -> Streams | None:
    """Files come before the streams, so that no copy of the log or the group is ahead of them."""
    folder = copier.folder
    data = next((it for it in (folder, HostFolder(folder).broker) if _has_streams(it)), None)
    if data is None:
        await copier.copy(folder, folder)
        return None
    with ExitStack() as locks:
        is_running = not _lock(locks, data / "lock")
        if is_running and not (data / "lock").stat().st_size:
            raise InputError("the broker is still starting; try again once it has logged `ready`")
        known = is_running or (data / address.FILE_NAME).exists()
        broker = address.Address.load(data) if known else None
        usual = data / "archive"
        archive = Path(broker.archive) if broker and broker.archive else usual
        leave = [usual, archive, *(data / name for name in _MADE_AT_START)]
        streams = None
        if broker and is_running:
            while archive.exists() and not _lock(locks, archive / PAUSE_FILE):
                await asyncio.sleep(0.01)
            async with as_admin(broker.endpoint, data) as connection:
                consumers = await read_consumers(connection, broker.group_id)
                streams = Streams(data.relative_to(folder).as_posix(), broker.group_id, consumers)
                await copier.copy(folder, folder, [*leave, data / "jetstream"])
                await copy_streams(connection, streams, copier.backup)
        else:
            await copier.copy(folder, folder, leave)
        if archive != usual and not archive.is_dir() and not is_running:
            raise InputError(f"the broker's archive, {archive}, is missing")
        await copier.copy(archive, usual)
        return streams


def _has_streams(data: Path) -> bool:
    if not (data / "jetstream").exists():
        return False
    if not (data / "admin.key").exists():
        raise InputError(f"{data} is not `parley broker`'s; stop its nats-server, and copy it")
    return True


def _lock(locks: ExitStack, path: Path) -> bool:
    """False if another process has it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    if not try_lock(descriptor):
        os.close(descriptor)
        return False
    locks.callback(os.close, descriptor)
    return True
