"""A short `make chaos`, and proof that its checks can fail."""

import psutil

from rigs.chaos.ledger import Decision, check_streams
from rigs.chaos.run import Settings, run_chaos


async def test_a_short_fault_run_loses_nothing_and_leaves_no_process(tmp_path):
    faults = []
    settings = Settings(decisions=160, faults=20, restores=1, workers=2, longest_fault=1)
    checks = await run_chaos(tmp_path, settings, lambda fault, _: faults.append(fault))

    assert [check for check in checks if check.state != "passed"] == []
    assert len({(fault.harm, fault.role) for fault in faults}) == 20
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    assert [words for words in commands if str(tmp_path) in " ".join(words)] == []


async def test_the_checks_notice_a_lost_decision_and_another_winner(net, monkeypatch):
    monkeypatch.setattr("rigs.chaos.ledger._SETTLE_TIMEOUT", 0)
    await net.start()
    finding = await net.decide()
    deadlocked = [{"Ana": 99, "Bob": 99, "Cara": 99}]
    claims = [Decision(id, deadlocked, False, "0" * 64) for id in (finding.id, "ab" * 16)]

    checks = await check_streams(await net.client("auditor"), claims)
    assert [check.name for check in checks if check.state == "passed"] == ["no refutation"]


async def test_a_cluster_loses_nothing_when_nodes_are_killed_and_frozen(tmp_path):
    settings = Settings(
        decisions=40, faults=2, restores=0, servers=3, roles=("broker",), longest_fault=1
    )
    assert [check for check in await run_chaos(tmp_path, settings) if check.state != "passed"] == []
