"""Trial groups in memory, and whole decisions made without a broker."""

import os

from parley import clock
from parley.protocol.choice.options import Options
from parley.protocol.decision.checks import verify_receipt
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.tally import Tally
from parley.protocol.group.identity import Identity
from parley.protocol.group.trial import trial_group
from parley.protocol.messages import attestations, ballots, proposals, receipts


class Table:
    """A trial group and its secrets. `table["Ana"]` is Ana's seat."""

    def __init__(self, owners=("Ana", "Bob"), random=os.urandom, **settings):
        self.group, self.secrets = trial_group(owners, random, **settings)
        self.random = random

    def __getitem__(self, name):
        return Identity(self.group, self.secrets[name], clock.now())

    def propose(self, options, title="A question", timeout=30, **question):
        question = proposals.Question(title, Options.parse(options), **question)
        label, now = self.random(32), clock.now()
        return proposals.make_proposal(self["proposer"], question, label, now, timeout, self.random)

    def tally(self, proposal, verdicts):
        """Count each owner's verdicts (whole numbers, -1 for a red line; None declines)."""
        tally = Tally(proposal)
        for owner, row in verdicts.items():
            identity = self[owner]
            if row is None:
                parcel = ballots.make_decline(identity, proposal)
            else:
                parcel = ballots.make_ballot(identity, proposal, row, self.random)
            sealed = ballots.seal_ballot(identity, parcel, self.random)
            tally.admit(self["coordinator"], owner, sealed, proposal.time)
        return tally

    def decide(self, options, verdicts, *, seen_by="auditor", **question):
        """One honest decision, confirmed by every auditor, as one member finds it."""
        proposal = self.propose(options, **question)
        tally, coordinator, now = self.tally(proposal, verdicts), self["coordinator"], clock.now()
        signed = tally.counted()
        receipt = receipts.make_receipt(coordinator, proposal, signed, tally.count().outcome, now)
        data = receipts.seal_receipt(coordinator, proposal, receipt, tally.openings, self.random)
        identity = self[seen_by]
        opened = receipts.open_receipt(identity, proposal.id, data, now)
        confirmations = [
            attestations.verify_confirmation(
                self.group,
                proposal.id,
                attestations.make_confirmation(self[name], receipt, None),
                now,
            )
            for name in identity.roster.auditors
        ]
        own = {seen_by: tally.openings[seen_by]} if seen_by in tally.openings else {}
        is_reader = seen_by in proposal.body.terms.readers
        openings = receipts.unseal_openings(identity, *opened) if is_reader else None
        return Finding(
            verify_receipt(self.group, proposal, opened[0], openings), confirmations, own
        )
