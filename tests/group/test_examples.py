"""The worked examples, run with the commands in examples/README.md."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from parley.cli import main

ROOT = Path(__file__).parents[2]
README = (ROOT / "examples/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("example", "winner"),
    [
        ("purchase", {"name": "Kestrel Pro 14", "price": 1340, "tpm": True}),
        ("meeting", {"start": "2030-03-12T13:00Z"}),
        ("release", {"day": "Wed", "hour": 14, "rollout": "canary"}),
        ("venue", {"venue": "garden"}),
    ],
)
def test_an_example_gives_the_winner_in_its_story(example, winner, monkeypatch):
    monkeypatch.chdir(ROOT)
    (line,) = re.findall(rf"^parley (decide examples/{example}.*)", README, re.MULTILINE)
    result = CliRunner().invoke(main, [*shlex.split(line), "--json"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    assert winner.items() <= json.loads(result.stdout)["decision"].items()
