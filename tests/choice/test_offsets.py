"""A time west of Greenwich is spelt like a span of time."""

import pytest

from parley.protocol.choice.spec import parse_spec
from parley.protocol.errors import SheetError
from parley.protocol.local import decide_spec


def chosen(times, **sheet):
    spec = {"options": [{"at": at} for at in times], "parties": [{"owner": "Ana", **sheet}]}
    decision = decide_spec(parse_spec(spec), "egalitarian").decision
    return decision and decision["at"]


def red_line(op, value):
    return [{"attr": "at", "op": op, "value": value}]


@pytest.mark.parametrize("day", ["", "2027-03-16 "])
@pytest.mark.parametrize("bound", ["09:00-05:00", "14:00Z", "19:30+05:30", "10:30-03:30"])
@pytest.mark.parametrize("early, due", [("08:59-05:00", "09:00-05:00"), ("13:59Z", "14:00Z")])
def test_a_negative_offset_orders_as_an_instant(day, bound, early, due):
    assert chosen([day + early, day + due], hard=red_line(">=", day + bound)) == day + due


def test_a_range_takes_negative_offsets():
    term = {"attr": "at", "direction": "lower", "lo": "09:00-05:00", "hi": "17:00-05:00"}
    assert chosen(["11:00-08:00", "12:00-05:00", "18:00Z"], utility=[term]) == "12:00-05:00"


def test_spans_stay_text():
    shifts = ["23:00-05:00", "22:00-06:00"]
    assert chosen(shifts, hard=red_line("==", shifts[1])) == shifts[1]
    assert chosen(["09:00-11:00"], hard=red_line(">=", "12:00Z")) is None


def test_a_bound_that_reads_as_a_span_says_how_to_write_the_time():
    with pytest.raises(SheetError, match=r"span of time.*07:00:00-08:00"):
        chosen(["15:00Z"], hard=red_line(">=", "07:00-08:00"))
    assert chosen(["14:59Z", "15:00Z"], hard=red_line(">=", "07:00:00-08:00")) == "15:00Z"
