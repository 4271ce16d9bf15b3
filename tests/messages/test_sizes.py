"""What a proposer expects of a decision's messages is never too little, and not far too much."""

import os

import pytest

from parley import clock
from parley.protocol.decision.blind import Blind
from parley.protocol.decision.tally import Tally
from parley.protocol.messages import ballots, receipts
from parley.protocol.messages.sizes import largest_messages
from tests.groups import Table


@pytest.mark.parametrize(
    ("mode", "rule", "owners", "options", "stem"),
    [
        ("sealed", "nash", 2, 1, ""),
        ("sealed", "nash", 3, 20_000, "Owner"),
        ("open", "nash", 200, 2, ""),
        ("open", "nash", 40, 100, "\U0001f333" * 190),
        ("blind", "egalitarian", 2, 1, ""),
        ("blind", "egalitarian", 3, 200, "\U0001f333" * 190),
        ("blind", "ranked", 20, 5, "Owner"),
    ],
    ids=lambda value: str(value)[:5],
)
def test_the_sizes_bound_real_messages(mode, rule, owners, options, stem):
    table = Table([f"{stem}{n}" for n in range(owners)], ballots=mode, rule=rule, auditors=3)
    proposal = table.propose(
        {"grid": {"a": list(range(-(-options // 100))), "b": list(range(min(options, 100)))}}
    )
    tally, coordinator, sent = Tally(proposal), table["coordinator"], []
    for name in proposal.owners:
        owner, verdicts = table[name], [1] * proposal.count
        if mode == "blind":
            own = Blind().cast(owner, proposal, verdicts, bytes(32), os.urandom)
        else:
            own = ballots.make_ballot(owner, proposal, verdicts, os.urandom)
        sent.append(ballots.seal_ballot(owner, own, os.urandom))
        tally.admit(coordinator, name, sent[-1], proposal.time)
    count = tally.count()
    receipt = receipts.make_receipt(
        coordinator, proposal, tally.counted(), count.outcome, clock.now(), count.labels
    )
    openings = {} if mode == "blind" else tally.openings
    sealed = receipts.seal_receipt(coordinator, proposal, receipt, openings, os.urandom)
    assert count.outcome.status == "agreed"
    expected = largest_messages(proposal)
    for kind, size in {"ballot": max(map(len, sent)), "receipt": len(sealed)}.items():
        assert size <= expected[kind] < 1.5 * size + 5_000, kind
