"""A column that is read at once gives what its cells give one by one."""

import pytest

from parley.protocol.choice.cells import read_cell, read_cells

INSTANTS = ["2027-03-28T01:30Z", "1969-12-31T23:59:59-05:00", "0001-01-01T00:00+14:00"]


@pytest.mark.parametrize(
    "other",
    [
        "2027-03-28T09:00-05:00",
        "2027-03-28 09:00-11:00",
        "2027-03-28T09:00:00.5Z",
        "2027-03-28T09:00",
        "2027-02-30T09:00Z",
        "2027-03-28T24:00Z",
        "2027-03-28T09:00+99:00",
        "",
        None,
        True,
    ],
)
def test_a_column_of_times(other):
    for values in ([*INSTANTS, other], [*INSTANTS, other] * 3):
        assert read_cells(values) == list(map(read_cell, values))
