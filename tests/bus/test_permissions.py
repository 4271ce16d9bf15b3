"""What a member who holds a valid key, and any NATS client, can do on the generated broker."""

import pytest

from parley.bus.names import CONSUMES, JETSTREAM_API, KINDS, Names
from tests.broker.tools import ID, admin, member
from tests.network import eventually

ROLES = {
    "Ana": "owner",
    "Bob": "owner",
    "proposer": "proposer",
    "coordinator": "coordinator",
    "auditor": "auditor",
}
OTHER_ID = "cd" * 16


@pytest.fixture
async def net(network):
    return await network()


@pytest.fixture
def names(net):
    return Names(net.trial.group.id)


def slots(names, id):
    """Each slot of one decision, and the only member that may fill it."""
    return {
        names.slot("proposal", id): "proposer",
        names.slot("ballot", id, "Ana"): "Ana",
        names.slot("ballot", id, "Bob"): "Bob",
        names.slot("receipt", id): "coordinator",
        names.slot("audit", id): "coordinator",
        names.slot("confirm", id, "auditor"): "auditor",
        names.clock(id): "coordinator",
    }


def consumers(names):
    for name, role in ROLES.items():
        for kind in CONSUMES.get(role, ()):
            yield names.consumer(kind, role, name), name


def administration(names):
    """Subjects that change or copy a stream or its consumers, under both API prefixes."""
    streams = ["CREATE", "UPDATE", "DELETE", "PURGE", "MSG.DELETE", "SNAPSHOT", "RESTORE"]
    operations = [*(f"STREAM.{verb}" for verb in streams), "CONSUMER.CREATE"]
    for api in (names, Names(names.group_id, JETSTREAM_API)):
        yield from (api.api(operation, kind) for operation in operations for kind in KINDS)
        for consumer, _ in consumers(api):
            for verb in ("DELETE", "DURABLE.CREATE", "PAUSE"):
                yield consumer.pull.replace("MSG.NEXT", verb)


async def fill(net, names):
    for subject, name in slots(names, ID).items():
        async with member(net, name) as login:
            assert "error" not in await login.call(subject, b"first")


async def test_each_slot_takes_only_its_own_member(net, names):
    for name in ROLES:
        async with member(net, name) as login:
            for subject, rightful in slots(names, ID).items():
                assert await login.may_publish(subject) == (name == rightful), (name, subject)
            for wildcard in ("*", ">"):
                assert not await login.may_publish(f"{names.slot('ballot', ID)}.{wildcard}")
            assert not await login.may_publish(f"{names.root}.stored.receipt.{ID}")


async def test_a_slot_is_written_once_whatever_the_headers(net, names):
    await fill(net, names)
    tricks = [
        None,
        {"Nats-Rollup": "sub"},
        {"Nats-Rollup": "all"},
        {"Nats-Expected-Last-Subject-Sequence": "1"},
        {"Nats-Msg-Id": "again"},
        {"Nats-TTL": "1s"},
    ]
    async with admin(net) as boss:
        for subject, name in slots(names, ID).items():
            async with member(net, name) as login:
                for headers in tricks:
                    assert "error" in await login.call(subject, b"second", headers), headers
            kind = subject.split(".")[2].replace("clock", "ballot")
            stored = await boss.ask(f"{boss.names.api('DIRECT.GET', kind)}.{subject}")
            assert stored.data == b"first"


async def test_a_member_pulls_and_acknowledges_only_for_itself(net, names):
    for name in ROLES:
        async with member(net, name) as login:
            for consumer, rightful in consumers(names):
                ack = consumer.acks.replace(">", "1.1.1.1.0")
                assert await login.may_publish(consumer.pull) == (name == rightful)
                assert await login.may_publish(ack) == (name == rightful)
                unprefixed = consumer.pull.replace(names.api_prefix, JETSTREAM_API)
                assert not await login.may_publish(unprefixed)


async def test_acknowledgements_cross_the_accounts(net):
    await net.start()
    await net.decide()
    async with admin(net) as boss:

        async def nothing_is_owed():
            found = [each for kind in KINDS for each in (await boss.consumers(kind)).values()]
            return not any(each["num_ack_pending"] or each["num_pending"] for each in found)

        await eventually(nothing_is_owed)


async def test_a_member_hears_only_its_inbox_and_the_announcements(net, names):
    async with member(net, "Ana") as ana:
        assert await ana.may_subscribe(f"{names.inbox('Ana')}.>")
        assert await ana.may_subscribe(names.announcements())
        others = [f"{names.inbox('Bob')}.>", "_INBOX.>", "_INBOX.*.>", "_R_.>", "$JS.>", "$SYS.>"]
        for subject in (*others, ">", f"{names.root}.>", names.slots("ballot")):
            assert not await ana.may_subscribe(subject), subject
        assert not await ana.may_publish(f"{names.inbox('Bob')}.reply")


async def test_an_owner_reads_no_ballot_but_its_own(net, names):
    await fill(net, names)
    get, bobs = names.api("DIRECT.GET", "ballot"), names.slot("ballot", ID, "Bob")
    own = f"{get}.{names.slot('ballot', ID, 'Ana')}"
    async with member(net, "Ana") as ana:
        assert (await ana.ask(own)).data == b"first"
        for subject in (get, f"{get}.{bobs}", names.api("STREAM.MSG.GET", "ballot")):
            assert not await ana.may_publish(subject)
        for query in ({"last_by_subj": bobs}, {"seq": 2}, {"multi_last": [bobs]}):
            assert (await ana.ask(own, query)).headers.get("Nats-Subject") != bobs


async def test_no_member_may_administer(net, names):
    for name in ROLES:
        async with member(net, name) as login:
            for subject in administration(names):
                await login.nats.publish(subject, b"{}")
            await login.settle()
            assert len(login.complaints) == len(list(administration(names)))


@pytest.mark.parametrize("name", ["Ana", "proposer", "coordinator", "auditor"])
async def test_a_reply_subject_reaches_nothing_that_is_not_the_members(net, names, name):
    await fill(net, names)
    role = ROLES[name]
    others = [subject for subject, whose in slots(names, OTHER_ID).items() if whose != name]
    pulls = [consumer.pull for consumer, whose in consumers(names) if whose != name]
    inboxes = [f"{names.inbox('Bob')}.reply", f"{names.root}.stored.receipt.{OTHER_ID}"]
    # Between them these have the server answer with JSON, with a stored message, and with nothing.
    requests = [
        (names.api("STREAM.INFO", "proposal"), b""),
        (names.api("DIRECT.GET", "proposal"), b'{"seq":1}'),
        (names.api("DIRECT.GET", "proposal"), b'{"seq":99}'),
        *((subject, b"again") for subject, whose in slots(names, ID).items() if whose == name),
    ]
    for kind in CONSUMES.get(role, ()):
        own = names.consumer(kind, role, name)
        requests += [(own.pull, b'{"no_wait":true}'), (own.acks.replace(">", "1.1.1.1.0"), b"+WPI")]
    async with admin(net) as boss, member(net, name) as login, member(net, "Bob") as bob:
        heard = [await bob.nats.subscribe(subject) for subject in inboxes]
        await bob.settle()
        before = await boss.snapshot()
        for target in (*others, *pulls, *inboxes, *administration(names)):
            for subject, body in requests:
                await login.nats.publish(subject, body, reply=target)
            await login.nats.publish(*requests[0], headers={"Nats-Trace-Dest": target})
            await login.ask(*requests[0])  # so that the server's queue never overflows
        assert await boss.snapshot() == before
        for kind in KINDS:
            for consumer, info in (await boss.consumers(kind)).items():
                if consumer != names.consumer(kind, role, name).name:
                    assert info["delivered"]["consumer_seq"] == info["num_waiting"] == 0
        await bob.settle()
        assert [subscription.pending_msgs for subscription in heard] == [0, 0]


async def test_in_the_streams_own_account_a_reply_subject_does_fill_a_slot(net, names):
    """The control for the test above, and the reason that each member has its own account."""
    async with admin(net) as boss:
        slot = names.slot("ballot", ID, "Bob")
        await boss.nats.publish(boss.names.api("STREAM.INFO", "proposal"), reply=slot)

        async def filled():
            return (await boss.info("ballot"))["state"].get("subjects")

        assert await eventually(filled) == {slot: 1}
