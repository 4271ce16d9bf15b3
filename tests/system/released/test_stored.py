"""What the first release stored, on nats-server 2.9.10, opens whole today."""

from parley.files.membership import load_group, load_secret, save_group
from tests.owner.people import command


def test_the_group_file_and_every_key_open_and_are_written_back_the_same(folder, tmp_path):
    group = load_group(folder / "group.toml")
    assert len(group.members) == 6
    for member in group.members:
        path = folder / "keys" / f"{member.name}.key"
        assert load_secret(path).public == member.keys
        assert load_secret(path).encode() == path.read_bytes()
    save_group(tmp_path / "again.toml", group)
    assert load_group(tmp_path / "again.toml") == group


async def test_an_owners_history_lists_every_decision(released):
    ran = await command("history", "--data", released.trial.data("Ana"), "--json")
    assert ran.exit_code == 0, ran.output
    assert [name for name, id in released.ids.items() if id not in ran.stdout] == []


async def test_the_brokers_folder_holds_every_decision(released, capsys):
    client = await released.client("auditor")
    for status in ("agreed", "deadlock", "timeout"):
        assert (await client.wait(released.ids[status])).status == status
    counts = {"proposal": 5, "receipt": 3, "audit": 3, "confirm": 3}
    assert {kind: (await client.bus.bounds(kind)).messages for kind in counts} == counts
    assert await client.bus.answered(released.ids["open"], ("Ana", "Bob", "Cara")) == [
        "Ana",
        "Cara",
    ]
    assert "nats_server" not in capsys.readouterr().err


async def test_open_decisions_finish_and_the_watcher_goes_on_from_its_cursor(released):
    net, ids = released, released.ids
    await net.start("coordinator", "auditor", "Ana", "Cara")
    client = await net.client()
    assert (await client.wait(ids["overdue"])).status == "timeout"

    bob = ("--data", net.trial.data("Bob"))
    assert ids["open"] in (await command("inbox", *bob, env=net.env("Bob"))).stdout
    sheet = ("--sheet", net.trial.sheet("Bob"))
    answered = await command("answer", ids["open"], *bob, *sheet, env=net.env("Bob"))
    assert answered.exit_code == 0, answered.output
    assert (await client.wait(ids["open"])).finding.decision["venue"] == "garden"

    await net.start("Bob")
    new = await net.decide()
    assert new.status == "agreed"
    heard = [
        event["id"] async for event in client.watch(net.trial.folder / "watcher", follow=False)
    ]
    unseen = [*(id for name, id in ids.items() if name != "agreed"), new.id]
    assert sorted(heard) == sorted(f"{id}.confirmed" for id in unseen)

    # The auditor's copy of the log has grown, and still begins with what the release signed.
    log = ("--data", net.trial.data("auditor"))
    checkpoint = net.trial.folder / "checkpoint"
    compared = await command("audit", "compare", checkpoint, *log, env=net.env("auditor"))
    assert compared.exit_code == 0, compared.output


async def test_a_retry_key_from_the_release_finds_its_decision(released):
    client = await released.client()
    again = await client.propose(released.spec.title, released.spec.options, id="order-1")
    assert again == released.ids["agreed"]
    assert (await client.bus.bounds("proposal")).messages == 5


async def test_saved_receipts_the_proof_and_the_copy_of_the_log_verify(released):
    net, folder = released, released.trial.folder
    env, receipts = net.env("auditor"), sorted(folder.glob("receipts/*.json"))
    assert len(receipts) == 5
    for words in (
        *(("verify", receipt) for receipt in receipts),
        ("verify", folder / "receipts/agreed.json", "--proof", folder / "agreed.tlog-proof"),
        ("audit", "verify", "--data", net.trial.data("auditor")),
    ):
        ran = await command(*words, env=env)
        assert ran.exit_code == 0, ran.output
