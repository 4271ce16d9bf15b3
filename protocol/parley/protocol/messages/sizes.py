"""The most that each message of a decision can take, known before any of them is made."""

from parley.protocol.garbling.circuit import HASH_BYTES, LABEL_BYTES, Circuit
from parley.protocol.limits import MAX_TITLE_LENGTH
from parley.protocol.messages.proposals import VerifiedProposal, audience
from parley.protocol.messages.shapes import Kind

# Bytes, rounded up, with MessagePack's keys and lengths.
_SEALING = 140
_RECIPIENT = 60
_SIGNED_BALLOT = 240  # without its owner's name
_GARBLED = 120  # without its output table
_OPENING = 70  # without its verdicts
_VERDICT = 4
_RECEIPT = 400 + 4 * MAX_TITLE_LENGTH  # with a reason, and without ballots, names and labels


def largest_messages(proposal: VerifiedProposal) -> dict[Kind, int]:
    """Of any one ballot and of the receipt. A seed is smaller than the sealed proposal."""
    terms, owners = proposal.body.terms, len(proposal.owners)
    names = [len(name.encode()) + 3 for name in proposal.owners]
    signed, opening = _SIGNED_BALLOT, _OPENING + _VERDICT * proposal.count
    receipt = _sealed(_RECEIPT, len(audience(proposal)) + 1)
    if terms.circuit:
        from parley.protocol.garbling.sizes import share_bytes  # it loads NumPy

        circuit = Circuit(terms.rule, proposal.count, owners)
        outputs, operators = 1 + circuit.index_bits, 1 + len(proposal.roster.auditors)
        signed += _GARBLED + 2 * HASH_BYTES * outputs
        receipt += LABEL_BYTES * outputs
        parcel = 2 * _OPENING + HASH_BYTES * owners + share_bytes(circuit)
        ballot = _sealed(signed + max(names) + parcel, operators)
        ballot += _sealed(signed + max(names) + opening, 1)
    else:
        ballot = _sealed(signed + max(names) + opening, 2)
        receipt += _sealed(owners * opening + sum(names), len(terms.readers))
    # A name stands in its ballot, and again among the missing if it declined.
    return {"ballot": ballot, "receipt": receipt + owners * signed + 2 * sum(names)}


def _sealed(body: int, recipients: int) -> int:
    return body + _SEALING + _RECIPIENT * recipients
