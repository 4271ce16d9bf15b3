"""Whether the broker's folder can take more decisions."""

import os
import shutil
import tempfile
from pathlib import Path

from parley.protocol.limits import MAX_MESSAGE_BYTES, MIB

# The server is stopped with this much left, so that it can still save its state.
RESERVE = 2 * MAX_MESSAGE_BYTES


def shortage(folder: Path, needed: int = RESERVE) -> str | None:
    try:
        if shutil.disk_usage(folder).free < needed:
            return f"the disk of {folder} has less than {needed // MIB} MiB free"
    except OSError as error:
        return f"cannot use {folder}: {error.strerror}"
    return None


def obstacle_to_start(folder: Path) -> str | None:
    """Asks for twice the reserve, so that the server does not stop again at once."""
    if cause := shortage(folder, 2 * RESERVE):
        return cause
    # Free space does not show a quota, a lack of inodes or a read-only disk.
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(MIB))
    except OSError as error:
        return f"cannot write to {folder}: {error.strerror}"
    return None
