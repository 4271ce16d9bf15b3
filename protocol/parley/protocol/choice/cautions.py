"""What a sheet tells its owner about options that it could not read, or read by a near match."""

from collections.abc import Iterator, Sequence
from typing import Any

from parley.protocol.choice.cells import INSTANT, kind_of
from parley.protocol.choice.conditions import Judgement
from parley.protocol.choice.labels import listing
from parley.protocol.choice.options import Series
from parley.protocol.choice.scope import Reading
from parley.protocol.choice.values import show, suggestion

_MAX_NEAR_MATCHES = 20


def unread(attrs: Sequence[str], results: Series[Any], reading: Reading) -> str:
    """Why some of `results` are None."""
    options = reading.options
    for name in (name for attr in attrs for name in reading.absent(attr)):
        return f"no option has the attribute {show(name)}{suggestion(name, options.attributes)}"
    count = results.values.count(None) * len(options) // len(results.values)
    first = results.values.index(None) * results.run
    cause = (
        f"{' or '.join(map(show, attrs))} is missing, blank or not comparable in {count:,} of"
        f" {len(options):,} options, first in options[{first}]"
    )
    if reading.scope.zone is None and kind_of(reading.cell(attrs[0], first)) == INSTANT:
        cause += " (its day and hour are known only if the sheet has a zone)"
    return cause


def about_condition(judgement: Judgement, reading: Reading, is_red_line: bool) -> Iterator[str]:
    is_unknown = None in judgement.answers.values
    for comparison, answers in judgement.leaves():
        if is_unknown and None in answers.values:
            cause = unread(comparison.attrs, answers, reading)
            if is_red_line:
                yield f"{cause}; its red line ({comparison.op}) counts that as crossed"
            else:
                yield f"{cause}; its term gives 0 there"
        elif any(map(reading.absent, comparison.attrs)):
            yield unread(comparison.attrs, answers, reading)
        if comparison.ban is None:
            continue
        near: dict[bool, dict[tuple[str, str], None]] = {True: {}, False: {}}
        cells = reading.column(comparison.attr).cells
        for cell, answer in dict(zip(cells, answers.values, strict=True)).items():
            if (not answer or comparison.op == "!=") and (match := comparison.ban.near(cell)):
                near[answer is False][match] = None
        for banned, matches in near.items():
            if matches:
                pairs = [f"{show(text)} (for {show(ban)})" for text, ban in matches]
                found = f"in {show(comparison.attr)}, {listing(pairs, _MAX_NEAR_MATCHES)}"
                if banned:
                    yield f"a ban catches a near match {found}"
                else:
                    yield f"!= is exact, so it lets a near match pass {found}; not_in would not"
