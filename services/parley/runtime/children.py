"""Child processes that do not outlive their parent."""

import asyncio
import ctypes
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from parley.files.disk import StrPath

_PR_SET_PDEATHSIG = 1
_STOP_TIMEOUT = 8


async def start_child(
    *command: StrPath, stderr: int | None = asyncio.subprocess.PIPE, inherit: Sequence[int] = ()
) -> asyncio.subprocess.Process:
    """In a session of its own, so that Ctrl-C reaches only the parent, which stops it in order."""
    return await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=stderr,
        pass_fds=inherit,
        start_new_session=True,
        preexec_fn=stop_with_parent(signal.SIGTERM),
        limit=1024 * 1024,
    )


async def stop_child(process: asyncio.subprocess.Process) -> None:
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            async with asyncio.timeout(_STOP_TIMEOUT):
                await process.wait()
    finally:
        await kill_child(process)


async def kill_child(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def stop_with_parent(stop: signal.Signals) -> Callable[[], object] | None:
    """On Linux, even a parent that is killed outright takes its children with it."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_the_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(stop))
        if os.getppid() != parent:  # it died before that call, so no signal will come
            os._exit(1)

    return in_the_child
