"""`parley watch`"""

import json
import shlex
import sys

from tests.client.events.stage import confirmed, running
from tests.network import eventually
from tests.owner.people import command

WATCH = (sys.executable, "-m", "parley.cli", "watch")
# Notes each event, and fails for one whose line holds a word from the file `refused`.
HANDLER = 'line=$(cat); echo "$line" >> "$1/heard"; ! echo "$line" | grep -qFf "$1/refused"'


def ids(lines):
    return [json.loads(line)["id"] for line in lines.splitlines()]


async def test_it_prints_follows_and_stops_cleanly(stage):
    stage = await stage()
    env, first = stage.net.env("Ana"), await stage.decide(1)
    async with running(*WATCH, "--data", stage.data, env=env) as watcher:
        assert ids(await watcher.stdout.readline()) == confirmed(*first)
        second = await stage.decide(1)
        assert ids(await watcher.stdout.readline()) == confirmed(*second)
        watcher.terminate()
        assert await watcher.wait() == 0
    assert (await command("watch", "--once", "--data", stage.data, env=env)).stdout == ""
    replayed = await command("watch", "--once", "--data", stage.data, "--since", "1h", env=env)
    assert (replayed.exit_code, ids(replayed.stdout)) == (0, confirmed(*first, *second))


async def test_a_watcher_that_is_killed_again_and_again_misses_nothing(stage, tmp_path):
    stage = await stage()
    expected, heard = confirmed(*await stage.decide(12)), tmp_path / "heard"
    # It kills its own watcher at every fifth line, and leaves that event unhandled.
    script = """sleep 0.04
        if [ $(($(wc -l < "$1") % 5)) = 4 ]
        then echo >> "$1"; kill -9 $PPID; else cat >> "$1"; fi"""
    handler = shlex.join(["sh", "-c", script, "handler", str(heard)])
    heard.touch()
    codes = []
    while 0 not in codes and len(codes) < 15:
        words = ("watch", "--once", "--data", stage.data, "--exec", handler)
        codes.append((await stage.net.cli("proposer", *words)).code)
    assert codes[:2] == [-9, -9]
    assert list(dict.fromkeys(ids(heard.read_text().replace("\n\n", "\n")))) == expected


async def test_an_event_that_keeps_failing_is_set_aside_and_can_be_retried(stage, tmp_path):
    stage = await stage()
    env, (bad, good) = stage.net.env("proposer"), await stage.decide(2)
    heard, refused = tmp_path / "heard", tmp_path / "refused"
    refused.write_text(bad)
    handler = shlex.join(["sh", "-c", HANDLER, "handler", str(tmp_path)])
    words = ("--data", stage.data, "--exec", handler, "--attempts", "2")

    async def set_aside():
        return (await command("watch", "--data", stage.data, "--set-aside")).stdout

    ran = await command("watch", "--once", *words, env=env)
    assert (ran.exit_code, ids(heard.read_text())) == (1, confirmed(bad, good, bad))
    entry = json.loads(await set_aside())
    assert (entry["event"]["subject"], entry["cause"]) == (bad, "it exited with 1")

    refused.write_text("nothing at all")
    async with running(*WATCH, *words, env=env):
        (new,) = await stage.decide(1)
        await eventually(lambda: new in heard.read_text())
        assert (await command("watch", "--data", stage.data, "--retry")).exit_code == 0

        async def is_settled():
            return not await set_aside()

        await eventually(is_settled)
    assert ids(heard.read_text())[3:] == confirmed(new, bad)


async def test_a_retry_never_hands_over_an_outcome_that_was_since_refuted(stage, tmp_path):
    stage = await stage(auditors=3, confirmations=2)
    receipt, env = await stage.close(), stage.net.env("proposer")
    id = await stage.confirm(receipt)
    await stage.confirm(receipt, "auditor 2")
    words = ("watch", "--once", "--data", stage.data, "--attempts", "1")
    hung = await command(*words, "--exec", "sleep 60", "--exec-timeout", "50ms", env=env)
    assert (hung.exit_code, "did not finish" in hung.stderr) == (1, True)

    await stage.confirm(receipt, "auditor 3", "wrong_winner")
    heard = tmp_path / "heard; $(x)"
    await command(*words, "--retry", "--exec", shlex.join(["tee", "-a", str(heard)]), env=env)
    assert ids(heard.read_text()) == [f"{id}.refuted"]


async def test_bad_input(tmp_path):
    causes = {
        ("--exec", "no-such-program"): "names no program",
        ("--since", "yesterday"): "is no time",
        ("--retry",): "--data",
        ("--set-aside", "--data", tmp_path): "holds no watch.db",
        (): "--key",
    }
    for words, cause in causes.items():
        ran = await command("watch", *words)
        assert (ran.exit_code, cause in ran.stderr) == (2, True)
