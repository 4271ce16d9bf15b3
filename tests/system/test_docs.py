"""The examples and claims in docs/sheets.md and docs/rules.md."""

import json
import re
from functools import partial
from pathlib import Path

import pytest
import yaml

from benchmarks import misreporting
from parley.protocol import parse_sheet
from parley.protocol.choice.rules import RULES
from parley.protocol.local.record import verify_transcript

PAGE = (Path(__file__).parents[2] / "docs/sheets.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_examples_work_as_written():
    sheet, transcript = map(json.loads, blocks("json"))
    assert parse_sheet(sheet).crossed({"cost": 900}) == ["cost <= 700"]
    assert verify_transcript(transcript, "").max_min_verified
    (conditions,) = map(yaml.safe_load, blocks("yaml"))
    offer = {"certs": "SOC 2", "terms": "net-30", "start": "2030-03-04T09:00"}
    assert parse_sheet({"owner": "A", **conditions}).crossed(offer | {"end": offer["start"]}) == []
    (code,) = blocks("python")
    exec(code, names := {})
    assert names["result"].winner == 1


@pytest.mark.parametrize("rule", RULES)
def test_what_misreporting_gains(rule):
    run = partial(misreporting.simulate, rule, decisions=300, options=10, owners=3, seed=2)
    honest, shrunk, favourite_only, false_red_lines = map(run, misreporting.BALLOTS.values())
    assert shrunk.favourite > 0.8 if rule == "egalitarian" else shrunk == honest
    assert (favourite_only.score < honest.score) == (rule == "ranked")
    assert false_red_lines.favourite + false_red_lines.deadlock == pytest.approx(1)
