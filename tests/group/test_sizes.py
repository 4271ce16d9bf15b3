"""Groups with many owners, and files with a long past."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from parley.protocol.errors import InputError, LimitError
from parley.protocol.group import roster
from parley.protocol.group.roster import Topic, parse_group
from parley.protocol.times import to_instant
from tests.groups import Table


def test_the_limit_on_owners_is_for_one_decision():
    names = [f"Owner {number}" for number in range(201)]
    table, options = Table(names), [{"n": 1}]
    table.group = replace(table.group, topics=(Topic("pair", tuple(names[:2])),))
    assert table.decide(options, {name: [1] for name in names[:2]}, topic="pair").confirmed
    with pytest.raises(LimitError, match="limit of 200 in one decision; name a topic"):
        table.propose(options)
    with pytest.raises(LimitError, match="201 owners in 'all' is past the limit of 200"):
        replace(table.group, topics=(Topic("all", tuple(names)),)).at(0).require_sound()


def with_periods(periods):
    """A group file in which the first member has an entry for each period."""
    group = Table().group
    first, *others = group.members
    dates = [[time and to_instant(time) for time in period] for period in periods]
    entries = [replace(first, since=since, until=until) for since, until in dates]
    return msgspec.to_builtins(replace(group, members=(*entries, *others)))


def test_loading_reads_each_date_a_fixed_number_of_times(monkeypatch):
    def dates_read(changes):
        read, to_millis = [], roster.to_millis
        document = with_periods((time, time + 1) for time in range(1, changes + 1))
        with monkeypatch.context() as patch:
            patch.setattr(roster, "to_millis", lambda time: read.append(time) or to_millis(time))
            parse_group(document).at(changes).require_complete()
        return len(read)

    assert dates_read(400) == 4 * dates_read(100)


def test_a_name_is_refused_exactly_if_two_of_its_entries_overlap():
    draw = random.Random(1)
    for _ in range(200):
        bounds = [sorted(draw.sample(range(12), 2)) for _ in range(draw.randint(2, 3))]
        document = with_periods((since or None, until % 11 or None) for since, until in bounds)
        if any(sum(since <= time < until for since, until in bounds) > 1 for time in range(12)):
            with pytest.raises(InputError, match="'ana' is listed twice"):
                parse_group(document)
        else:
            parse_group(document)
