"""`parley broker archive`, begun on a cluster that is in use."""

from rigs.chaos.rig import SPEC, running_rig


async def test_the_remade_streams_outlive_their_leader_and_members_go_on(tmp_path):
    async with (
        running_rig(tmp_path, servers=3, workers=1) as rig,
        rig.connect("proposer") as client,
    ):
        earlier = [await client.decide(SPEC.title, SPEC.options) for _ in range(3)]
        archiver = rig.brokers.archiver("--keep", "1h")
        try:
            await archiver.start()
            assert (await client.decide(SPEC.title, SPEC.options)).confirmed
            await (await rig.brokers.leader()).end()
            for finding in earlier:
                found = await client.look_up(finding.id)
                assert found.confirmed and found.transcript_sha256 == finding.transcript_sha256
            assert (await client.decide(SPEC.title, SPEC.options, 60, patience=60)).confirmed
        finally:
            archiver.destroy()
        assert [p.name for p in rig.daemons.values() if p.exit_code is not None] == []
