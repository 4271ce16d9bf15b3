"""A user's own program, given JSON on its standard input. No shell ever sees the command."""

import asyncio
import os
import shlex
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from parley.protocol.errors import InputError
from parley.runtime.children import kill_child


def split_command(command: str, windows: bool = sys.platform == "win32") -> list[str]:
    """On Windows, a backslash is part of a path, and only double quotes join words."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape, words.quotes = "", '"'
    return list(words)


class Program:
    def __init__(self, command: str) -> None:
        try:
            self._words = split_command(command)
        except ValueError as error:
            raise InputError(f"cannot read the command {command!r}: {error}") from None
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"the command {command!r} names no program that can be run")

    async def run(self, line: bytes, timeout: float) -> str | None:
        """None if it succeeded, or else what went wrong. Its output goes to our stderr."""
        try:
            with _pipe_of(line + b"\n") as stdin:
                process = await asyncio.create_subprocess_exec(
                    *self._words, stdin=stdin, stdout=sys.__stderr__
                )
        except OSError as error:
            return f"it did not start: {error.strerror}"
        try:
            # Python 3.11's `wait_for` drops a cancellation that comes as the program ends.
            async with asyncio.timeout(timeout):
                await process.wait()
        except TimeoutError:
            return f"it did not finish in {timeout:g} s"
        finally:
            await kill_child(process)
        return f"it exited with {process.returncode}" if process.returncode else None


@contextmanager
def _pipe_of(data: bytes) -> Iterator[int]:
    """uvloop's own is a socket, which cannot be opened as /dev/stdin, and raises once closed."""
    reading, writing = os.pipe()

    def fill() -> None:
        with suppress(OSError), os.fdopen(writing, "wb") as pipe:  # a program need not read it
            pipe.write(data)

    threading.Thread(target=fill, daemon=True).start()
    try:
        yield reading
    finally:
        os.close(reading)
