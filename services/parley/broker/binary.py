"""Where nats-server is: the real one, never a third party's repackaging."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from parley.protocol.errors import InputError, ParleyError

OLDEST = (2, 9, 10)
_HOW_TO_INSTALL = (
    "install it (`brew install nats-server`, or see https://nats.io/download),"
    " or set PARLEY_NATS_SERVER to its path"
)


class Binary(NamedTuple):
    path: Path
    version: tuple[int, ...]


def find_binary() -> Binary:
    """Falls back on Debian's package, unpacked into the user's cache with no system service."""
    if chosen := os.environ.get("PARLEY_NATS_SERVER"):
        return _identify(Path(shutil.which(chosen) or chosen))
    if found := shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin"):
        return _identify(Path(found))
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "parley/nats-server")
    if not cached.exists():
        if not shutil.which("apt-get"):
            raise ParleyError(f"nats-server is not installed; {_HOW_TO_INSTALL}")
        print(f"nats-server is not installed; unpacking its package to {cached}", file=sys.stderr)
        try:
            _unpack_package(cached)
        except (OSError, subprocess.CalledProcessError, StopIteration):
            raise ParleyError(f"apt could not fetch nats-server; {_HOW_TO_INSTALL}") from None
    return _identify(cached)


def _unpack_package(target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        work = Path(name)
        (work / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={work}/lists", "-o", f"Dir::Cache={work}"]
        # One unrelated source that is down fails the update, but need not fail the download.
        subprocess.run([*apt, "update"], capture_output=True, check=False)
        subprocess.run([*apt, "download", "nats-server"], cwd=work, capture_output=True, check=True)
        subprocess.run(["dpkg", "-x", next(work.glob("*.deb")), work / "root"], check=True)
        next(work.glob("root/usr/*bin/nats-server")).replace(target)


def _identify(path: Path) -> Binary:
    try:
        output = subprocess.run([path, "-v"], capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise InputError(f"cannot run {path} as nats-server: {error.strerror}") from None
    numbers = re.search(r"nats-server\D*(\d+)\.(\d+)\.(\d+)", output)
    if not numbers:
        raise InputError(f"{path} is not nats-server; {_HOW_TO_INSTALL}")
    if (version := tuple(map(int, numbers.groups()))) < OLDEST:
        found = f"{path} is nats-server {dotted(version)}"
        raise InputError(f"{found}, and Parley needs {dotted(OLDEST)} or later; {_HOW_TO_INSTALL}")
    return Binary(path, version)


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
