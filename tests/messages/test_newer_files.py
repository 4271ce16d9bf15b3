"""A file from a later release says to upgrade, and any other wrong format does not."""

import json

import pytest

from parley.protocol.decision.saved import parse_saved
from parley.protocol.errors import InputError
from parley.protocol.group.cards import parse_card
from parley.protocol.group.keys import Secret
from parley.protocol.group.roster import parse_group
from parley.protocol.log.evidence import parse_evidence

READERS = {
    "parley-key": lambda document: Secret.parse(json.dumps(document)),
    "parley-card": parse_card,
    "parley-group": parse_group,
    "parley-receipt": parse_saved,
    "parley-log-evidence": parse_evidence,
}


@pytest.mark.parametrize("family", READERS)
def test_only_a_newer_format_says_to_upgrade(family):
    with pytest.raises(InputError, match=r"format version 12, .* upgrade Parley"):
        READERS[family]({"new field": 1, "format": f"{family}/12"})
    for other in (f"{family}/1", f"{family}/0", f"{family}/two", "other/2", None):
        with pytest.raises(InputError, match=r"^not "):
            READERS[family]({"format": other})
