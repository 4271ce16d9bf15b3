"""Makes a folder from a backup."""

import asyncio
import os
import tempfile
import zipfile
from functools import partial
from pathlib import Path

from parley.backup.container import FILES, Manifest, inside, open_backup
from parley.backup.streams import restore_streams
from parley.files.disk import StrPath, make_folder, write_bytes
from parley.owner.records import note_restored
from parley.protocol.errors import InputError
from parley.protocol.limits import MIB


async def restore(path: StrPath, data: StrPath) -> Manifest:
    """`data` must be new or empty, and stays empty if the backup turns out to be damaged."""
    folder = Path(data)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; restore into a new folder, or move it away")
        with open_backup(Path(path)) as (backup, manifest):
            make_folder(folder)
            # Inside the folder, which may be a mount point, or all that its user can write.
            with tempfile.TemporaryDirectory(prefix=".restoring-", dir=folder) as scratch:
                draft = Path(scratch)
                await asyncio.to_thread(_unpack, backup, draft)
                if streams := manifest.streams:
                    await restore_streams(backup, streams, inside(draft, streams.folder))
                    await asyncio.to_thread(os.sync)
                for entry in sorted(draft.iterdir()):
                    entry.rename(folder / entry.name)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from None
    return manifest


def _unpack(backup: zipfile.ZipFile, folder: Path) -> None:
    paths = []
    for entry in backup.infolist():
        if entry.filename.startswith(FILES):
            paths.append(path := inside(folder, entry.filename.removeprefix(FILES)))
            make_folder(path if entry.is_dir() else path.parent)
            if not entry.is_dir():
                with backup.open(entry) as file:
                    write_bytes(path, iter(partial(file.read, MIB), b""))
    for path in paths:
        note_restored(path)
