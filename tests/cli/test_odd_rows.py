"""A proposer hears of a doubtful row before anything is sent."""

import os
import pty
import subprocess
import sys

import pytest


@pytest.mark.parametrize("at_terminal", [True, False])
def test_the_warning_comes_first_and_a_person_is_asked(tmp_path, at_terminal):
    """The key is missing, so a command that goes on to connect says so."""
    (tmp_path / "menu.csv").write_text("dish,price\nStew,5\nDesserts,\nPie,4\n")
    reader, writer = pty.openpty()
    os.write(reader, b"n\n")
    command = [sys.executable, "-m", "parley.cli", "propose", "menu.csv", "--key", "absent.key"]
    stdin = writer if at_terminal else subprocess.DEVNULL
    assert subprocess.run(command, cwd=tmp_path, stdin=stdin, stderr=writer).returncode
    os.write(writer, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(reader, 4096)
    os.close(reader), os.close(writer)
    after = shown.partition(b"'Desserts' does not look like the rest")[2]
    assert (b"Send it as read?" in after, b"error:" in after) == (at_terminal, not at_terminal)
