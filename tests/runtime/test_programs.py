"""A user's program, on asyncio's event loop and on the one that the commands use."""

import asyncio

import pytest

from parley.runtime.programs import Program

uvloop = pytest.importorskip("uvloop")
pytestmark = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
LONG = b"x" * 1_000_000  # more than a pipe holds


def test_one_that_ends_before_it_gets_its_input_is_judged_by_its_exit_code(run, monkeypatch):
    start = asyncio.create_subprocess_exec

    async def start_and_outwait(*words, **settings):
        process = await start(*words, **settings)
        await process.wait()
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", start_and_outwait)
    assert run(Program("true").run(b"{}", 20)) is None
    assert run(Program("false").run(b"{}", 20)) == "it exited with 1"


def test_a_long_input_arrives_whole_or_may_be_left_unread(run, tmp_path, caplog):
    assert run(Program(f"cp /dev/stdin {tmp_path / 'copy'}").run(LONG, 20)) is None
    assert (tmp_path / "copy").read_bytes() == LONG + b"\n"
    assert run(Program("sleep 0.1").run(LONG, 20)) is None
    assert run(Program("sleep 20").run(LONG, 0.1)) == "it did not finish in 0.1 s"
    assert caplog.records == []
