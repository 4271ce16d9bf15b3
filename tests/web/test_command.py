"""`parley ui` as a process, opened from `parley join`."""

import asyncio
import os
import pty
import re
import sys

from tests.hosted import hosted
from tests.network import eventually, parley
from tests.web.consoles import Console, words


async def test_join_opens_the_console_whose_daemon_sends_notices(tmp_path):
    notices, data = asyncio.Queue(), tmp_path / "Ana"

    async def take_notice(reader, writer):
        await notices.put(await reader.readuntil(b"}"))
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o700)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n\n")
    async with (
        hosted(tmp_path) as group,
        await asyncio.start_server(take_notice, "127.0.0.1", 0) as service,
    ):
        notify = f"json://127.0.0.1:{service.sockets[0].getsockname()[1]}"
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "parley.cli", "join", group.invite("Ana").encode()),
            *("--data", data),
            stdin=terminal,
            stdout=asyncio.subprocess.DEVNULL,
            env={**os.environ, "BROWSER": str(browser), "PARLEY_NOTIFY": notify},
        )
        try:
            await eventually(lambda: opened.exists() and opened.read_text())
            launcher = data / "console.html"
            assert opened.read_text().strip() == launcher.as_uri()
            assert launcher.stat().st_mode & 0o077 == 0
            ui = Console(re.findall(r'href="(.+?)"', launcher.read_text()), None)
            async with ui.http:
                await ui.log_in()
                assert not launcher.exists()
                assert "nothing to accept until more have joined" in words(await ui.get("/"))
                await group.join("Bob", "owner", "proposer")
                assert b"change" in await notices.get()

            taken = await parley("ui", "--data", data, "--port", ui.origin.rpartition(":")[2])
            assert (taken.code, "try another --port" in taken.err) == (2, True)
        finally:
            process.terminate()
            os.close(keyboard)
            os.close(terminal)
            await process.wait()
    assert process.returncode == 0
