"""Whole-file reads and writes, with errors that name the file."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB

StrPath = str | os.PathLike[str]

STANDARD_INPUT = "-"
MAX_FILE_BYTES = 64 * MIB


def display_name(path: StrPath) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def read_bytes(path: StrPath, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a file, or standard input for `-`, stopping as soon as it is past `limit`."""
    try:
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{display_name(path)}: {error.strerror}") from None
    if len(data) > limit:
        raise LimitError(f"{display_name(path)}: past the limit of {limit // MIB} MiB for a file")
    return data


def file_version(path: StrPath) -> tuple[int, int, int] | None:
    """Changes whenever the file does. None while there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116  # three times as fast as by way of a Path
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def write_bytes(
    path: StrPath, data: bytes | Iterable[bytes], *, mode: int = 0o600, replace: bool = True
) -> None:
    """Write all of `data` or nothing. The default mode suits anything that holds verdicts."""
    with writing(path, mode=mode, replace=replace) as file:
        file.writelines([data] if isinstance(data, bytes) else data)


@contextmanager
def writing(path: StrPath, *, mode: int = 0o600, replace: bool = True) -> Iterator[BinaryIO]:
    """The file appears, on disk, only once the block has ended without an error."""
    target = Path(path)
    try:
        if replace and target.exists() and not target.is_file():
            with target.open("wb") as file:  # a pipe or a device cannot be renamed over
                yield file
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
            ) as file:
                yield file
                file.flush()
                _sync(file.fileno())
            (os.replace if replace else os.link)(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(target.parent)
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def make_folder(folder: Path) -> None:
    """Create a private folder, and any above it, so that they outlast a power cut."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in new:
        _sync_folder(path.parent)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there, `fsync` leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # network shares have only `fsync`
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    """A new file's name is on disk only once its folder is."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows, or a folder that may be written but not listed
        return
    try:
        _sync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems sync no folders
            raise
    finally:
        os.close(descriptor)


def require_writable(path: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Check an output before the work that fills it, and that it replaces none of `inputs`."""
    if os.fspath(path) == STANDARD_INPUT:
        return
    target = Path(path).resolve()
    if any(source is not None and Path(source).resolve() == target for source in inputs):
        raise InputError(f"writing {path} would overwrite a file that this command reads")
    if _holds_a_key(target):
        raise InputError(f"writing {path} would overwrite a secret key")
    if not target.exists() and not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")


def _holds_a_key(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return b'"parley-key/' in file.read(128).replace(b"\0", b"")  # in UTF-16 too
    return False
