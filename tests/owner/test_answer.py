"""A person in the loop."""

import asyncio
import json
import os
import pty
import sys
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from parley.files.membership import load_group, save_group
from parley.protocol.choice.rules import SCALE
from tests.network import eventually
from tests.owner.people import PAIR, VENUES, command, prefers, write


async def test_a_held_decision_is_answered_after_a_restart(bob, tmp_path):
    await bob.start(sheet=None)
    id = await bob.ask(topic="party")
    await bob.stop()
    await bob.start(sheet=None)
    inbox = (await bob.run("inbox")).stdout
    assert all(words in inbox for words in (id, "proposer", "party", "Pick a venue", "no sheet"))

    sheet = write(tmp_path / "mine.json", prefers("diner", at_most=700))
    preview = (await bob.run("answer", id[:6], "--sheet", sheet, "--dry-run")).stdout
    assert "red line  cost <= 700" in preview
    assert "You accept 2 of 3 options." in preview
    unanswered = await bob.run("answer", id, "--yes")
    assert (unanswered.exit_code, "--sheet" in unanswered.stderr) == (2, True)
    assert await bob.client.bus.answered(id, ("Bob",)) == []

    sent = await bob.run("answer", id, "--sheet", sheet)
    assert (sent.exit_code, sent.stdout.splitlines()[-1]) == (0, "Sent.")
    assert await bob.outcome(id) == "diner"
    assert "Nothing waits" in (await bob.run("inbox")).stdout
    again = await bob.run("answer", id, "--decline")
    assert (again.exit_code, "already answered" in again.stderr) == (2, True)


async def test_answering_needs_no_daemon(bob):
    await bob.start(ask=True)
    approved, declined = await bob.ask(), await bob.ask()
    await bob.stop()
    unseen = await bob.client.propose("Pick a venue", VENUES, 60)

    assert (await bob.run("answer", approved)).exit_code == 2
    wrong_key = await bob.run("answer", approved, "--yes", "--key", bob.net.trial.key("Ana"))
    assert "belongs to another member" in wrong_key.stderr
    wrong_sheet = await bob.run("answer", approved, "--sheet", bob.net.trial.sheet("Ana"))
    assert "the sheet of 'Ana'" in wrong_sheet.stderr

    assert (await bob.run("answer", approved, "--yes", env=bob.net.env("proposer"))).exit_code == 0
    assert (await bob.run("answer", declined, "--decline", env=bob.net.env("Bob"))).exit_code == 0
    assert (await bob.run("answer", unseen, "--yes")).exit_code == 0
    outcomes = [await bob.outcome(id) for id in (approved, declined, unseen)]
    assert outcomes == ["garden", "declined", "garden"]


async def test_a_ballot_saved_while_the_broker_is_away_is_sent_later(bob):
    await bob.start(ask=True)
    by_hand, by_daemon = await bob.ask(), await bob.ask()
    await bob.stop()
    await bob.net.stop("broker")
    for id in (by_hand, by_daemon):
        saved = await bob.run("answer", id, "--yes")
        assert (saved.exit_code, "not sent yet" in saved.stdout) == (0, True)
    assert "not sent yet: 2" in (await bob.run("inbox")).stderr

    await bob.net.start_broker()
    again = await bob.run("answer", by_hand, "--decline")
    assert "Sent the ballot that was saved earlier" in again.stdout
    assert "already answered" in again.stderr
    await bob.start(ask=True)
    assert [await bob.outcome(id) for id in (by_hand, by_daemon)] == ["garden", "garden"]


async def test_a_closed_or_expired_decision_is_a_clear_message(bob):
    await bob.net.stop("Ana")
    await bob.net.start("Ana", ask=True)
    await bob.start(ask=True)
    closed, expired = await bob.ask(), await bob.client.propose("Soon", VENUES, 1.5)
    await bob.stop()
    unseen = await bob.client.propose("Pick a venue", VENUES, 60)
    for id in (closed, unseen):
        await command("answer", id, "--decline", "--data", bob.net.trial.data("Ana"))
    assert [await bob.outcome(id) for id in (closed, expired)] == ["declined", "timeout"]

    causes = {closed: "has closed", expired: "has expired", "0" * 32: "no decision", "%": "no dec"}
    for id, cause in causes.items():
        refused = await bob.run("answer", id, "--yes")
        assert (refused.exit_code, cause in refused.stderr) == (2, True)

    async def all_are_missed():
        missed = await bob.listed("history", "--state", "missed")
        outcomes = {entry["id"]: entry["outcome"] for entry in missed}
        return outcomes == {closed: "declined", expired: "timeout", unseen: "declined"}

    await bob.start(ask=True)
    await eventually(all_are_missed)
    assert await bob.listed("inbox") == []


@asynccontextmanager
async def at_a_terminal(*words):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "parley.cli", *words, stdin=theirs, stdout=theirs, stderr=theirs
    )
    screen = bytearray()

    def shows(prompt):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return prompt.encode() in screen

    async def reply(prompt, typed):
        await eventually(lambda: shows(prompt))
        seen = screen.decode()
        screen.clear()
        os.write(ours, f"{typed}\n".encode())
        return seen

    try:
        yield process, reply
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        os.close(ours)
        os.close(theirs)


async def test_prompts_at_a_terminal(bob):
    await bob.start(ask=True)
    id = await bob.client.propose("Pick\x1b]0;pwned\x07", VENUES, 60)
    await bob.told("waiting")
    async with at_a_terminal("answer", id, "--data", bob.data) as (process, reply):
        assert "\x1b]" not in await reply("[Y/n]", "")
        assert "cost <= 700" in await reply("Send it?", "")
        assert await process.wait() == 1
    assert await bob.client.bus.answered(id, ("Bob",)) == []

    async with at_a_terminal("answer", id, "--data", bob.data) as (process, reply):
        await reply("[Y/n]", "n")
        await reply("1 rooftop, 900:", "X")
        await reply("2 garden, 600:", "7")
        await reply("from 0 to 1, or x", "0,25")
        await reply("3 diner, 300:", "1")
        assert "0.25" in await reply("Send it?", "y")
        assert await process.wait() == 0
    assert await bob.outcome(id) == "diner"
    own = await (await bob.net.client("Bob")).wait(id)
    assert list(own.finding.verdicts["Bob"]) == [-1, SCALE // 4, SCALE]


async def test_an_owner_resolves_a_deadlock_in_a_second_round(network, tmp_path):
    net = await network(PAIR, broker=False)
    group = load_group(net.group_path)
    members = [
        replace(m, roles=("owner", "proposer")) if m.name == "Bob" else m for m in group.members
    ]
    save_group(net.group_path, replace(group, members=tuple(members)))
    await net.start_broker()
    await net.start()
    first = await (await net.client()).decide("Only the rooftop", VENUES[:1])
    assert first.status == "deadlock"

    counter = write(tmp_path / "counter.json", {"title": "Cheaper", "options": VENUES[1:]})
    ran = await command("propose", counter, "--after", first.id, "--json", env=net.env("Bob"))
    second = json.loads(ran.stdout)
    assert (second["decision"], second["proposer"]) == (VENUES[1], "Bob")
    chain = (await command("status", second["id"], env=net.env("Ana"))).stdout.split("Rounds")[1]
    assert [row.split()[:3] for row in chain.splitlines()[2:]] == [
        [first.id, "deadlock", "proposer"],
        [second["id"], "agreed", "Bob"],
    ]
