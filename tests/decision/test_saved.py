"""No edit of a saved receipt verifies with another meaning, and none gives a traceback."""

import json
import random

import msgspec
import pytest
from click.testing import CliRunner

from parley.cli import main
from parley.client import Standing
from parley.protocol.decision.saved import examine, parse_saved, save
from parley.protocol.errors import InputError
from tests.decision.scenes import judge
from tests.messages import vectors
from tests.messages.mutations import ODD_VALUES, flipped, mutants
from tests.messages.vectors import FOLDER, identity

DECISIONS = vectors.honest_decisions()
HOLDERS = [("agreed", "auditor"), ("agreed", "Bob"), ("deadlock", "proposer")]
HOLDERS += [("timeout", "Ana"), ("declined", "Bob"), ("rejected", "proposer")]


def saved_by(name, status="agreed"):
    scene, _ = DECISIONS[status]
    return msgspec.json.encode(save(judge(identity(name), scene.id, scene.sent)))


def examined(document):
    return examine(identity("Ana").group, parse_saved(document))


def meaning(finding):
    facts = ("id", "status", "title", "decision", "missing", "reason", "transcript_sha256")
    return [getattr(finding, fact) for fact in facts]


def survives(document, honest):
    """Evidence may be taken out of a file. Whatever is left, and shown, must be true."""
    try:
        examination = examined(document)
    except InputError:
        return False
    if (finding := examination.finding) is None:
        assert [check.culprit for check in examination.checks] == [None], "a member is framed"
        return False
    expected = meaning(honest)
    expected[3] = honest.decision if finding.confirmed else None
    assert meaning(finding) == expected
    assert finding.verdicts.items() <= honest.verdicts.items()
    assert document["verdicts"].keys() | document["own_verdicts"].keys() == finding.verdicts.keys()
    assert finding.confirmed == bool(document["confirmations"] or document["verdicts"])
    assert [document[key] for key in ("status", "title", "decision")] == meaning(honest)[1:4]
    return True


@pytest.mark.parametrize(("status", "holder"), HOLDERS)
def test_any_field_changed(status, holder):
    document = json.loads(saved_by(holder, status))
    honest = examined(document).finding
    assert honest.status == status
    # Pieces that are well formed and truly signed, but for another decision.
    other = json.loads(saved_by("auditor", "deadlock" if status == "agreed" else "agreed"))
    pieces = [other[key] for key in ("id", "proposal", "receipt", "confirmations", "verdicts")]
    edits = [mutant for _, mutant in mutants(document, [*ODD_VALUES, "\ud800", *pieces])]
    assert sum(survives(edit, honest) for edit in edits) < len(edits) / 20


def test_any_byte_changed():
    data, rng, parsed = saved_by("auditor"), random.Random(1), 0
    honest = examined(json.loads(data)).finding
    for position in range(len(data)):
        try:
            document = json.loads(flipped(data, rng, position))
        except ValueError:
            continue
        parsed += 1
        survives(document, honest)
    assert parsed > len(data) / 2


def test_the_command_reports_any_damage_without_a_traceback(tmp_path):
    data, rng, codes = saved_by("Bob"), random.Random(2), set()
    path, arguments = tmp_path / "receipt.json", ["--group", str(FOLDER / "group.toml")]
    edits = [json.dumps(edit).encode() for _, edit in mutants(json.loads(data), ["\ud800", {}])]
    for edit in [data, *rng.sample(edits, 50), *(flipped(data, rng) for _ in range(50)), data[:99]]:
        path.write_bytes(edit)
        ran = CliRunner().invoke(main, ["verify", str(path), *arguments], catch_exceptions=False)
        codes.add(ran.exit_code)
        assert ran.exit_code != 0 or "Verified: agreed" in ran.output
    assert {0, 1, 2} <= codes <= {0, 1, 2, 5}


def test_a_refutation_in_the_file_fails_it_and_names_the_coordinator():
    scene = vectors.scene("agreed").propose().vote().close().confirm("late_ballot")
    document = json.loads(saved_by("proposer"))
    document["confirmations"].append(msgspec.to_builtins(scene.sent[-1].message))
    (check,) = examined(document).checks
    assert (check.name, check.state, check.culprit) == ("late_ballot", "failed", "coordinator")


def test_an_unconfirmed_winner_is_in_no_output_and_a_file_that_names_it_still_verifies(tmp_path):
    named = json.loads(saved_by("proposer")) | {"confirmations": []}
    finding = examined(named).finding
    assert (finding.trust, finding.winner, finding.decision) == ("unconfirmed", None, None)
    assert Standing.of(finding).summary()["decision"] is None
    withheld = json.loads(msgspec.json.encode(save(finding)))
    assert withheld == named | {"decision": None}
    assert examined(named | {"decision": {"venue": "diner"}}).finding is None
    assert examined(json.loads(saved_by("proposer")) | {"decision": None}).finding is None
    path, group = tmp_path / "receipt.json", ["--group", str(FOLDER / "group.toml")]
    for document in (named, withheld):
        path.write_text(json.dumps(document))
        ran = CliRunner().invoke(main, ["verify", str(path), "--json", *group])
        assert ran.exit_code == 5 and json.loads(ran.output)["decision"] is None
        page = CliRunner().invoke(main, ["report", str(path), "--out", "-", *group]).stdout
        assert "winner is withheld" in page and "<mark>" not in page
