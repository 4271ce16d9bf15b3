"""A blind group on a real broker."""

import pytest

from parley.protocol import decide_spec


@pytest.mark.parametrize(("rule", "auditors"), [("egalitarian", 1), ("ranked", 0)])
async def test_every_participant_proves_the_rules_winner(network, rule, auditors):
    net = await network(ballots="blind", rule=rule, auditors=auditors)
    await net.start()
    finding = await net.decide()

    assert (finding.status, finding.trust) == ("agreed", "proved")
    assert finding.winner == decide_spec(net.spec, rule=rule).winner
    assert finding.title == net.spec.title and not finding.verdicts
    for owner in net.owners:
        found = (await (await net.client(owner)).wait(finding.id)).finding
        assert (found.trust, found.winner, list(found.verdicts)) == (
            "proved",
            finding.winner,
            [owner],
        )
    for operator in ("coordinator", *net.trial.names("auditor")):
        summary = (await (await net.client(operator)).wait(finding.id)).summary()
        assert (summary["status"], summary["title"], summary["decision"]) == ("agreed", None, None)
