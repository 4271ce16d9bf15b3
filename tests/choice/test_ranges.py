import pytest

from parley.protocol import InputError
from parley.protocol.choice.options import Options


def grid(first, last, step):
    return {"grid": {"x": {"from": first, "to": last, "step": step}}}


@pytest.mark.parametrize(
    ("last", "step", "values"),
    [
        (0.3, 0.1, [0.1, 0.2, 0.3]),
        (25, 10, [0, 10, 20]),
        (2, None, [1, 2]),
        ("2032-03-01", 1, ["2032-02-28", "2032-02-29", "2032-03-01"]),
        ("2030-03-31", "1 month", ["2030-01-31", "2030-02-28", "2030-03-31"]),
        ("12:00", "1h30m", ["09:00", "10:30", "12:00"]),
        ("2030-03-02T00:00Z", "00:30", ["2030-03-01T23:30Z", "2030-03-02T00:00Z"]),
        ("2030-03-01T09:00Z", "1 hour", ["2030-03-01T09:00+01:00", "2030-03-01T10:00+01:00"]),
    ],
)
def test_a_range_becomes_a_list(last, step, values):
    document = Options.parse(grid(values[0], last, step)).to_document()
    assert repr(document) == repr({"grid": {"x": values}})


@pytest.mark.parametrize(
    ("first", "last", "step", "words"),
    [
        (0, 1, 0, "above 0"),
        ("22:00", "24:00", "1h", "before midnight"),
        (2, 1, 1, "must not be after"),
        (0, 1e300, 1e-300, "past the limit of 10,000"),
        (0, "09:00", 1, "from a number to a time"),
        ("09:00", "10:00", 30, "such as 30m"),
        ("2030-01-01", "2030-01-02", "1h", "such as 1d"),
    ],
)
def test_a_bad_range_is_refused(first, last, step, words):
    with pytest.raises(InputError, match=words):
        Options.parse(grid(first, last, step))


def test_a_signed_proposal_holds_no_range():
    with pytest.raises(InputError, match="needs a list"):
        Options.parse(grid(1, 2, 1), ranges=False)
