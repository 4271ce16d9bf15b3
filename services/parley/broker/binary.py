"""Where nats-server is: the real one, never a third party's repackaging."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parley.broker.fetch import fetch_server
from parley.bus.streams import OLDEST_SERVER, dotted, require_version
from parley.protocol.errors import InputError, ParleyError

_HOW_TO_INSTALL = (
    f"install {dotted(OLDEST_SERVER)} or later (`brew install nats-server`, or see"
    " https://nats.io/download), or set PARLEY_NATS_SERVER to its path"
)


class Binary(NamedTuple):
    path: Path
    version: tuple[int, ...]


def find_binary() -> Binary:
    """The first that is new enough. With none, fetches one into the user's cache."""
    if chosen := os.environ.get("PARLEY_NATS_SERVER"):
        return _identify(Path(shutil.which(chosen) or chosen))
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "parley/nats-server")
    for folder in (*os.get_exec_path(), "/usr/sbin", str(cached.parent)):
        if found := shutil.which("nats-server", path=folder):
            with suppress(InputError):
                return _identify(Path(found))
    needed = f"nats-server {dotted(OLDEST_SERVER)} or later"
    print(f"{needed} is not installed; fetching it to {cached}", file=sys.stderr)
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as work:
            fetched = _identify(fetch_server(Path(work).absolute()))
            return Binary(fetched.path.replace(cached), fetched.version)
    except (OSError, ParleyError) as error:
        raise ParleyError(f"cannot fetch nats-server: {error}; {_HOW_TO_INSTALL}") from None


def _identify(path: Path) -> Binary:
    try:
        output = subprocess.run([path, "-v"], capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise InputError(f"cannot run {path} as nats-server: {error.strerror}") from None
    numbers = re.search(r"nats-server\D*(\d+)\.(\d+)\.(\d+)", output)
    if not numbers:
        raise InputError(f"{path} is not nats-server, or does not run on this system")
    version = tuple(map(int, numbers.groups()))
    require_version(version, str(path))
    return Binary(path, version)
