"""What a copy takes from its host, and what a lying host or broker cannot make it take."""

import hashlib
import os

import msgspec
import pytest
from msgspec.structs import replace

from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group import edits, offers
from parley.protocol.group.cards import make_card
from parley.protocol.group.keys import Secret, context
from parley.protocol.group.offers import NOTICE
from parley.protocol.group.revisions import group_fingerprint
from parley.protocol.group.trial import trial_group

ACCEPTED, STORED = 1_000_000, 2_000_000


class Host:
    def __init__(self):
        self.own, self.secrets = trial_group(["Ana", "Bob", "Cara"], os.urandom)
        self.keys = self.secrets["coordinator"].keys[0]

    def wanting(self, edit, *arguments, **fields):
        return offers.offerable(
            self.own, edit({0: offers.latest(self.own)}, *arguments, **fields)[0]
        )

    def adding(self, name):
        self.secrets[name] = Secret([os.urandom(32)])
        return self.wanting(
            edits.add_member, make_card(name, self.secrets[name].keys[0]), ["owner"]
        )

    def offer(self, wanted):
        return offers.open_offer(self.own, offers.make_offer(self.own, wanted, self.keys))

    def acceptances(self, offer):
        return {
            member.name: offers.make_acceptance(offer, self.secrets[member.name].keys[0], ACCEPTED)
            for member in offer.group.members
        }

    def change(self, wanted, **acceptances):
        offer = self.offer(wanted)
        return offers.make_change(offer, self.acceptances(offer) | acceptances, self.keys)

    def taken(self, change, by="Ana", stored=STORED):
        return offers.take_change(self.own, self.secrets[by], change, stored)

    def refusal(self, change, **how):
        with pytest.raises(CheckFailed) as failure:
            self.taken(change, **how)
        return failure.value.code


@pytest.fixture
def host():
    return Host()


def test_every_copy_switches_at_one_instant_to_the_fingerprint_that_was_compared(host):
    wanted = host.adding("Dev")
    change = host.change(wanted)
    copy, *others = (host.taken(change, by=name) for name in host.secrets)
    assert all(other == copy for other in others)
    assert "Dev" not in copy.at(STORED + NOTICE - 1).members
    assert "Dev" in copy.at(STORED + NOTICE).members
    assert group_fingerprint(copy, STORED + NOTICE) == host.offer(wanted).fingerprint


@pytest.mark.parametrize("name", ["Ana", "Bob", "Dev"])
def test_nobody_can_be_left_out_or_signed_for(host, name):
    wanted = host.adding("Dev")
    forged = offers.make_acceptance(host.offer(wanted), host.keys, ACCEPTED)
    other = host.acceptances(host.offer(replace(wanted, rule="nash")))[name]
    for acceptance in (b"", forged, other):
        assert host.refusal(host.change(wanted, **{name: acceptance})) == "not_accepted"


def test_a_member_is_not_asked_about_its_removal_and_its_copy_does_not_take_it(host):
    change = host.change(host.wanting(edits.remove_member, "Cara"))
    assert "Cara" not in offers.latest(host.taken(change)).at(0).members
    assert host.refusal(change, by="Cara") == "not_listed"


def test_a_swapped_card_is_refused_by_its_member_and_changes_the_fingerprint(host):
    real, host.secrets["Ana"] = host.secrets["Ana"], Secret([os.urandom(32)])
    swapped = host.wanting(edits.change_member, "Ana", keys=host.secrets["Ana"].public)
    change, host.secrets["Ana"] = host.change(swapped), real
    assert host.refusal(change) == "not_listed"
    assert host.offer(swapped).fingerprint != group_fingerprint(host.own, 0)


def test_a_change_is_never_dated_before_its_acceptance(host):
    assert host.refusal(host.change(host.adding("Dev")), stored=ACCEPTED - NOTICE) == "backdated"


def test_a_change_cannot_be_replayed_once_it_has_been_undone(host):
    before = offers.latest(host.own)
    change = host.change(replace(before, rule="nash"))
    host.own = host.taken(change)
    host.own = host.taken(host.change(before), stored=STORED + 1)
    assert offers.latest(host.own) == before
    assert host.refusal(change, stored=STORED + 2) == "other_base"


def test_only_the_coordinator_offers_and_dates(host):
    wanted, bob = host.adding("Dev"), host.secrets["Bob"].keys[0]
    offer = host.offer(wanted)
    assert host.refusal(offers.make_change(offer, host.acceptances(offer), bob)) == "bad_signature"
    with pytest.raises(CheckFailed, match="not signed by 'coordinator'"):
        offers.open_offer(host.own, offers.make_offer(host.own, wanted, bob))


def test_an_offer_hides_no_dates_and_leaves_a_group_that_can_decide(host):
    dated, today = host.taken(host.change(host.adding("Dev"))), offers.latest(host.own)
    for wanted in (dated, replace(today, members=today.members[2:]), replace(today, id="0" * 32)):
        with pytest.raises(CheckFailed) as failure:
            host.offer(wanted)
        assert failure.value.code == "bad_offer"


def test_a_retired_key_is_not_offered_again(host):
    before = offers.latest(host.own)
    host.own = host.taken(host.change(host.wanting(edits.remove_member, "Cara")))
    with pytest.raises(InputError, match="retired key of 'Cara'"):
        offers.offerable(host.own, before)


def test_a_newer_offer_says_to_upgrade(host):
    body = b'{"format": "parley-offer/2"}'
    with pytest.raises(CheckFailed, match="upgrade Parley"):
        offers.open_offer(host.own, host.keys.sign(context("offer") + body) + body)


def test_the_broker_drops_old_keys_at_once_and_gives_newcomers_no_role(host):
    new = Secret([os.urandom(32)]).public
    plan = edits.change_member({0: host.adding("Dev")}, "Bob", keys=new)
    members = offers.admitted(host.own, edits.remove_member(plan, "Cara")[0]).at(0).members
    assert "Cara" not in members
    assert members["Bob"].keys == new
    assert members["Dev"].roles == ("observer",)


def test_the_base_is_as_the_protocol_page_says(host):
    def member(entry):
        keys = {"encrypt": entry.keys.encrypt, "login": entry.keys.login, "sign": entry.keys.sign}
        return {"keys": keys, "name": entry.name, "roles": entry.roles}

    own = host.own
    members = [member(entry) for entry in sorted(own.members, key=lambda entry: entry.name)]
    snapshot = {"ballots": "sealed", "format": "parley-group/1", "id": own.id, "members": members}
    periods = msgspec.msgpack.encode([[0, snapshot | {"name": "Trial", "rule": "egalitarian"}]])
    assert offers.base_of(own) == hashlib.sha256(b"parley/1/base\n" + periods).hexdigest()
