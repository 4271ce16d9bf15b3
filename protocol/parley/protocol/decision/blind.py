"""Blind ballots: every owner garbles the rule's circuit from one seed, and sends its share of it.

The operators have the shares and not the seed; the participants have the seed or the mask, and no
rival's share. `garbling.shares` is imported only where it is used, since it loads NumPy.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from parley.protocol import garbling
from parley.protocol.decision.methods import Ballots, Checked, Count, Opened
from parley.protocol.errors import CheckFailed
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random, context
from parley.protocol.messages.ballots import (
    make_blind_ballot,
    open_parcel,
    unseal_ballot,
    verify_ballot,
)
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.receipts import AuthenticReceipt, Openings
from parley.protocol.messages.shapes import DECIDED, BlindParcel, Outcome, OwnBallot, ShareParcel

_STOPPED = Count(Outcome("declined"))  # nothing shows which owner garbled another circuit


class Blind:
    needs_seed = stops_unnamed = True

    def cast(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        verdicts: Sequence[int],
        seed: bytes | None,
        random: Random,
    ) -> OwnBallot:
        from parley.protocol.garbling import shares

        assert seed is not None
        circuit, position = circuit_of(proposal), proposal.owners.index(identity.name)
        made = shares.garble(circuit, position, seed, proposal.digest, _mask(proposal), verdicts)
        # Rivals know all else in the parcel but the verdicts, so the salt must not be the seed's.
        parcel = ShareParcel(random(32), made.hashes, made.share)
        return make_blind_ballot(identity, proposal, verdicts, parcel, made.output_table, random)

    def open(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        owner: str,
        data: bytes,
        stored_at: int,
    ) -> Opened:
        from parley.protocol.garbling import shares

        sent = unseal_ballot(identity, data, owner, BlindParcel)
        ballot = verify_ballot(identity.group, proposal, sent.ballot, stored_at, owner)
        if ballot.commitment is None:
            return Opened(ballot)
        parcel = open_parcel(proposal, ballot, sent.parcel)
        circuit, position = circuit_of(proposal), proposal.owners.index(owner)
        share = shares.verify_share(circuit, position, proposal.digest, parcel.hashes, parcel.share)
        if share is None:
            raise CheckFailed(
                "bad_share", f"the slice or labels are not those {owner} signed", owner
            )
        return Opened(ballot, share)

    def count(
        self, proposal: VerifiedProposal, ballots: Ballots, votes: Mapping[str, Any]
    ) -> Count:
        from parley.protocol.garbling import shares

        if (table := _shared_table(ballots)) is None:
            return _STOPPED
        labels = shares.evaluate([votes[owner] for owner in proposal.owners], table)
        if labels is None or (outputs := _decode(proposal, table, labels)) is None:
            return _STOPPED
        return Count(Outcome("agreed" if outputs[0] else "deadlock"), labels)

    def check(
        self,
        proposal: VerifiedProposal,
        receipt: AuthenticReceipt,
        ballots: Ballots,
        openings: Openings | None,
    ) -> Checked:
        if (table := _shared_table(ballots)) is None:
            raise receipt.fault("wrong_status", "the owners did not sign the same circuit")
        if (outputs := _decode(proposal, table, receipt.body.labels or b"")) is None:
            raise receipt.fault("wrong_labels", "the output labels are not those of the circuit")
        agreed, masked = outputs
        if agreed != (receipt.body.outcome.status == "agreed"):
            raise receipt.fault("wrong_winner", "the output labels give another status")
        if not agreed or proposal.content is None:
            return Checked(proved=True)
        if (winner := masked ^ _mask(proposal)) >= proposal.count:
            raise receipt.fault("wrong_winner", "the output labels name no option")
        return Checked(winner, proved=True)

    def to_recount(self, receipt: AuthenticReceipt, ballots: Ballots) -> Collection[str]:
        outcome = receipt.body.outcome
        if outcome.status == "declined" and outcome.missing:
            return [owner for owner in outcome.missing if owner not in ballots]
        return ballots.keys() if outcome.status in (*DECIDED, "declined") else ()


def circuit_of(proposal: VerifiedProposal) -> garbling.Circuit:
    return garbling.Circuit(proposal.body.terms.rule, proposal.count, len(proposal.owners))


def _shared_table(ballots: Ballots) -> bytes | None:
    """The output table, if every owner signed the same one, and the same list."""
    signed = {(b.garbled.hashes, b.garbled.output_table) for b in ballots.values() if b.garbled}
    return signed.pop()[1] if len(signed) == 1 else None


def _decode(proposal: VerifiedProposal, table: bytes, labels: bytes) -> tuple[bool, int] | None:
    return garbling.decode(circuit_of(proposal), proposal.digest, table, labels)


def _mask(proposal: VerifiedProposal) -> int:
    """Hides the winner from the operators. A deadlock shows it to them, so it has no other use."""
    assert proposal.content is not None
    hashed = hashlib.sha256(context("mask") + proposal.digest + proposal.content.salt).digest()
    return int.from_bytes(hashed, "little") % (1 << circuit_of(proposal).index_bits)
