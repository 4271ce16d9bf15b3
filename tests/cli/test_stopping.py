"""A request to stop is never lost, whatever ends at the same moment."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

from parley.runtime.children import stop_child
from parley.runtime.programs import Program
from tests.network import eventually


@pytest.mark.parametrize("waiter", ["program", "child"])
async def test_a_cancellation_as_a_process_ends_is_kept(monkeypatch, waiter):
    wait = asyncio.subprocess.Process.wait

    async def cancel_at_the_end(process):
        code = await wait(process)
        asyncio.get_running_loop().call_soon(task.cancel)
        return code

    async def work():
        if waiter == "program":
            await Program("false").run(b"{}", 20)
        else:
            await stop_child(await asyncio.create_subprocess_exec("sleep", "20"))
        await asyncio.sleep(1)

    monkeypatch.setattr(asyncio.subprocess.Process, "wait", cancel_at_the_end)
    task = asyncio.create_task(work())
    await asyncio.wait([task])
    assert task.cancelled()


SIGNAL_DURING_A_TIMEOUT = """
import asyncio, contextlib, signal
from parley.runtime.tasks import run_until_signalled

async def main():
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0):
            try:
                await asyncio.Event().wait()
            finally:
                signal.raise_signal(signal.SIGTERM)
                await asyncio.sleep(5)
    return "went on"

print(run_until_signalled(main()))
"""


def test_a_signal_while_a_timeout_expires_is_kept():
    assert subprocess.check_output([sys.executable, "-c", SIGNAL_DURING_A_TIMEOUT]) == b"None\n"


@pytest.mark.parametrize(
    "send, number, flags, code",
    [(os.killpg, signal.SIGINT, [], 0), (os.kill, signal.SIGTERM, ["--once"], 130)],
)
async def test_watch_stops_with_its_program(network, tmp_path, send, number, flags, code):
    net = await network()
    await net.start()
    await net.decide()
    runs = tmp_path / "runs"
    watch = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "parley.cli", "watch", *flags),
        *("--exec", f"sh -c 'echo $$ >> {runs}; exec sleep 30'"),
        env=os.environ | net.env("proposer"),
        start_new_session=True,
    )
    await eventually(lambda: runs.exists() and runs.read_text())
    send(watch.pid, number)
    try:
        async with asyncio.timeout(20):
            assert await watch.wait() == code
    finally:
        if watch.returncode is None:
            os.killpg(watch.pid, signal.SIGKILL)
    (program,) = runs.read_text().split()
    with pytest.raises(ProcessLookupError):
        os.kill(int(program), 0)
