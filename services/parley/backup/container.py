"""A backup is a ZIP file: the manifest, `files/` as in the folder, and a broker's `streams/`."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Literal

import msgspec

from parley.files.json_reader import parse_json
from parley.files.text import blaming
from parley.protocol.choice.values import convert
from parley.protocol.errors import InputError

MANIFEST = "parley-backup.json"
FILES = "files/"
STREAMS = "streams/"
WARNING = "This backup holds secret keys and private records, and is not encrypted."


class Streams(msgspec.Struct, forbid_unknown_fields=True):
    """Of a broker that was running. A stopped broker's streams are among the files."""

    folder: str  # the broker's, within the one that was backed up
    group_id: str
    consumers: dict[str, list[dict[str, object]]]  # every stream, with its consumers' settings


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["parley-backup/1"]
    warning: str
    taken: str  # RFC 3339
    streams: Streams | None


def new_entry(backup: zipfile.ZipFile, name: str) -> IO[bytes]:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o100600 << 16  # private, also when another program unpacks it
    return backup.open(entry, "w", force_zip64=True)


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Each entry is checked against its checksum as it is read."""
    try:
        with zipfile.ZipFile(path) as backup:
            document = parse_json(backup.read(MANIFEST).decode(), str(path))
            with blaming(str(path)):
                manifest = convert(document, Manifest, "not a backup")
            yield backup, manifest
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is no Parley backup: {error}") from None


def inside(folder: Path, name: str) -> Path:
    if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts or "\\" in name:
        raise InputError(f"the backup names a place outside its folder: {name!r:.200}")
    return folder / path
