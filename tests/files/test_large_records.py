"""A record's entries are packed as they are read, which must change no result."""

import tracemalloc

import pytest

from parley.client import verify_file
from parley.files.receipts import save_record
from parley.protocol import InputError, decide_spec, parse_spec
from parley.protocol.local.record import record_chunks
from rigs.specs import make_spec


def saved(path, document):
    save_record(path, record_chunks(decide_spec(parse_spec(document))))
    return path


def test_verifying_takes_under_three_times_the_file_in_memory(tmp_path, monkeypatch):
    path = saved(tmp_path / "record.json", make_spec(2_000, 20, 0))
    # A read reserves room for the limit, which is never touched but would be counted.
    monkeypatch.setattr("parley.files.receipts.MAX_RECEIPT_BYTES", path.stat().st_size)
    tracemalloc.start()
    try:
        assert verify_file(path, "no group").trust == "unsigned"
        assert tracemalloc.get_traced_memory()[1] < 3 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_an_option_may_look_like_an_entry(tmp_path):
    option = {"option": 1, "verdicts": [2.0], "decision": {"option": -0.0, "verdicts": None}}
    document = {"options": [option], "parties": [{"owner": "Ana"}, {"owner": "Bob"}]}
    found = verify_file(saved(tmp_path / "record.json", document), "no group")
    assert (found.trust, found.facts()["decision"]) == ("unsigned", option)


def test_a_wrong_entry_is_named(tmp_path):
    path = saved(tmp_path / "record.json", make_spec(3, 2, 0))
    before, _, after = path.read_text().rpartition('"sig": null')
    path.write_text(f'{before}"sig": 1{after}')
    with pytest.raises(InputError, match=r"at `\$\.entries\[2\]\.verdicts\[1\]\.sig`"):
        verify_file(path, "no group")
