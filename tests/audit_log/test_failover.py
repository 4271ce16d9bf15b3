import asyncio

from parley.audit_log import mirror
from parley.bus.names import JETSTREAM_API, Names
from rigs.chaos.brokers import Brokers
from tests.audit_log.logs import Log
from tests.audit_log.test_following import errors, following, head_of
from tests.network import eventually


async def test_an_honest_log_raises_no_alarm_when_its_leader_is_killed(
    network, monkeypatch, capsys
):
    monkeypatch.setattr(mirror, "POLL_SECONDS", 0.02)
    net = await network(broker=False)
    brokers = Brokers(net.trial, 3)
    net.url, records = brokers.url, []
    info = Names(net.trial.group.id, JETSTREAM_API).api("STREAM.INFO", "audit")
    try:
        await brokers.start()
        async with (
            Log.on(net) as log,
            following(log, "Ana") as copy,
            log.connect("coordinator") as bus,
        ):

            async def publish():
                for record in log.records(60):
                    await bus.store("audit", *record)
                    records.append(record)

            await publish()
            name = (await brokers.ask(info))["cluster"]["leader"]
            leader = next(node for node in brokers.nodes if node.name == name)
            await asyncio.gather(publish(), leader.end())
            await asyncio.gather(publish(), leader.start())
            assert await log.verify("Bob") == []
            await eventually(lambda: copy.tree().size == len(records))
            assert log.head("Ana") == log.head("Bob") == head_of(records)
    finally:
        for node in brokers.nodes:
            node.destroy()
    assert errors(capsys) == []
