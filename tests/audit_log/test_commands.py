import json

import pytest
from msgspec.structs import replace

from parley import clock
from parley.files.membership import save_group
from parley.protocol.times import to_instant
from tests.audit_log.logs import make_record
from tests.network import eventually


async def listed(log, *filters):
    ran = await log.cli("Ana", "audit", "log", "--json", *filters)
    assert ran.exit_code == 0, ran.output
    return [json.loads(line)["seq"] for line in ran.stdout.splitlines()]


async def checkpoint(log, name, *options):
    assert (await log.cli(name, "audit", "sync")).exit_code == 0
    return (await log.cli(name, "audit", "checkpoint", *options)).stdout


@pytest.fixture
async def decided(log):
    """Two real decisions in the auditor's own copy, with their receipts saved."""
    await log.net.start()
    ids = [(await log.net.decide()).id for _ in range(2)]
    await eventually(lambda: log.head("auditor")[0] == 2)
    receipts = [log.net.trial.folder / f"{id}.json" for id in ids]
    for id, path in zip(ids, receipts, strict=True):
        assert (await log.cli("proposer", "receipt", id, "--out", path)).exit_code == 0
    return ids, receipts


async def test_the_auditor_proves_a_decision_to_someone_offline(log, decided, tmp_path):
    ids, receipts = decided
    ran = await log.cli("auditor", "audit", "verify", "--json")
    assert (ran.exit_code, json.loads(ran.stdout)["verified"]) == (0, True)
    await log.net.close()

    path = tmp_path / "first.tlog-proof"
    await log.cli("auditor", "audit", "prove", ids[0][:12].upper(), "--out", path)
    proof = path.read_text()
    assert proof.startswith("c2sp.org/tlog-proof@v1\nextra ")

    async def verify(text, receipt=receipts[0]):
        path.write_bytes(text.encode())
        return await log.cli(None, "verify", receipt, "--proof", path)

    for saved in (proof, "\ufeff" + proof.replace("\n", "\r\n"), proof.strip(), proof + "\n\n"):
        ran = await verify(saved)
        assert ran.exit_code == 0
        assert "audit log: record 1 of 2 in the copy signed by auditor" in ran.stdout
    for ran, code, words in [
        (await verify(proof, receipts[1]), 1, "another decision"),
        (await verify(proof.replace("index 0", "index 1")), 1, "does not lead"),
        (await verify(proof.replace("\n2\n", "\n3\n")), 1, "altered or forged"),
        (await verify(proof[:100]), 2, "first.tlog-proof: not an inclusion proof"),
    ]:
        assert (ran.exit_code, words in ran.output) == (code, True), ran.output


async def test_a_proof_needs_the_receipts_outcome_and_a_key_then_in_force(log, decided, tmp_path):
    ids, receipts = decided
    await log.net.stop("coordinator", "auditor")
    await log.rewrite([make_record(log.coordinator, ids[0])])
    await log.sync("Ana")
    proof = (await log.cli("Ana", "audit", "prove", ids[0])).stdout
    ran = await log.cli(None, "verify", receipts[0], "--proof", "-", stdin=proof)
    assert ran.exit_code == 1
    assert "another outcome for this id\n" in ran.stdout

    proof = (await log.cli("auditor", "audit", "prove", ids[0])).stdout
    await log.net.close()
    receipt = json.loads(receipts[0].read_text()) | {"confirmations": []}
    receipts[0].write_text(json.dumps(receipt))
    for until, words in [(60_000, "auditor (key valid until"), (-60_000, "a retired key")]:
        end = to_instant(clock.now() + until)
        members = [replace(m, until=end) if m.name == "auditor" else m for m in log.group.members]
        if until < 0:  # the group still needs an auditor
            auditor = next(m for m in members if m.name == "auditor")
            keys = replace(auditor.keys, sign=bytes(range(32)))
            members.append(replace(auditor, since=end, until=None, keys=keys))
        save_group(log.net.group_path, replace(log.group, members=tuple(members)))
        ran = await log.cli(None, "verify", receipts[0], "--proof", "-", stdin=proof)
        assert words in ran.output


async def test_the_log_is_listed_and_filtered(log):
    statuses = {"aa": "agreed", "ab": "timeout", "b0": "agreed", "c0": "deadlock"}
    records = [make_record(log.coordinator, start * 16, s) for start, s in statuses.items()]
    await log.publish([*records, ("\x1b[2J", b"junk")])
    synced = await log.cli("Ana", "audit", "sync")
    assert (synced.exit_code, "5 (5 new)" in synced.stdout) == (1, True)

    assert await listed(log) == [1, 2, 3, 4, 5]
    assert await listed(log, "--id", "A") == [1, 2]
    assert await listed(log, "--status", "agreed", "--status", "deadlock") == [1, 3, 4]
    assert await listed(log, "--status", "agreed", "--last", 1) == [3]
    assert await listed(log, "--since", "1h", "--until", "2999-01-01") == [1, 2, 3, 4, 5]
    assert await listed(log, "--until", "1h") == await listed(log, "--since", "2999-01-01") == []
    lines = (await log.cli("Ana", "audit", "log")).stdout.splitlines()
    assert lines[1].split()[2:4] == ["ab" * 16, "timeout"]
    assert "invalid" in lines[4] and "\x1b" not in lines[4]


async def test_members_with_one_history_agree_whichever_is_ahead(log):
    empty = await checkpoint(log, "Ana")
    await log.publish(log.records(3))
    early = await checkpoint(log, "Ana")
    await log.publish(log.records(4))
    late = await checkpoint(log, "Bob")
    assert (await checkpoint(log, "Bob", "--size", 3)).split("\n\n")[0] == early.split("\n\n")[0]
    for name, note in [("Bob", empty), ("Bob", early), ("Bob", late), ("Ana", late)]:
        ran = await log.cli(name, "audit", "compare", "-", stdin=note)
        assert ran.exit_code == 0, ran.output


async def test_two_members_shown_different_histories(log, tmp_path):
    records = await log.publish(log.records(4))
    anas = await checkpoint(log, "Ana")
    await log.rewrite([records[0], *log.records(1), *records[2:], *log.records(2)])
    bobs = await checkpoint(log, "Bob")

    for name, note in [("Bob", anas), ("Ana", bobs)]:
        ran = await log.cli(name, "audit", "compare", "-", "--json", stdin=note)
        assert ran.exit_code == 1
        checked = await log.cli(None, "audit", "recheck", json.loads(ran.stdout)["evidence"])
        assert checked.exit_code == 0
        assert "signed different histories" in checked.stdout


async def test_a_member_shown_less_than_another(log, tmp_path):
    records = await log.publish(log.records(4))
    anas, path = await checkpoint(log, "Ana"), tmp_path / "evidence.json"
    await log.rewrite(records[:3])
    await log.sync("Bob")
    ran = await log.cli("Bob", "audit", "compare", "-", "--evidence", path, stdin=anas)
    assert (ran.exit_code, "withheld" in ran.stdout) == (1, True)
    assert (await log.cli(None, "audit", "recheck", path)).exit_code == 5
    assert (await log.cli("Cara", "audit", "recheck", path)).exit_code == 0
    await log.publish(records[3:])
    assert (await log.cli("Cara", "audit", "recheck", path)).exit_code == 1


async def test_verify_exits_1_with_evidence(log):
    await log.publish(log.records(2))
    await log.sync("Ana")
    await log.rewrite([])
    ran = await log.cli("Ana", "audit", "verify")
    assert (ran.exit_code, "wiped" in ran.stdout) == (1, True)
    assert (await log.cli("Cara", "audit", "recheck", ran.stdout.split()[-1])).exit_code == 0


async def test_bad_input_is_named(log, tmp_path):
    await log.publish([make_record(log.coordinator, start * 16) for start in ("aa", "ab")])
    await log.sync("Ana")
    trial, notes = log.net.trial, tmp_path / "notes.json"
    notes.write_text("{}")
    await log.cli("Ana", "audit", "prove", "aa", "--out", proof := tmp_path / "proof")
    for name, arguments, code, words in [
        ("Bob", ["verify"], 2, "holds no copy"),
        ("Bob", ["checkpoint", "--data", trial.data("Ana")], 2, "the copy of 'Ana'"),
        ("Ana", ["checkpoint", "--size", 3], 2, "past the end"),
        ("Ana", ["prove", "a"], 2, "several ids"),
        ("Ana", ["prove", "b"], 1, "no record of b"),
        ("Ana", ["prove", "%"], 2, "not a decision id"),
        ("Ana", ["prove", "aa", "--out", trial.key("Ana")], 2, "would overwrite"),
        ("Ana", ["log", "--since", "yesterday"], 2, "is no time"),
        ("Ana", ["compare", notes], 2, "notes.json: not a signed note"),
        ("Ana", ["compare", proof], 2, "this is a proof"),
        ("Ana", ["recheck", notes], 2, "notes.json: not evidence"),
    ]:
        ran = await log.cli(name, "audit", *arguments)
        assert (ran.exit_code, words in ran.stderr) == (code, True), ran.output
    assert not trial.data("Bob").exists()
