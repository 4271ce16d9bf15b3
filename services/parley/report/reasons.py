"""Why the winner won, or why nothing did, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from parley.protocol.choice.rules import Rule
from parley.report.labels import Labels, listing
from parley.report.standings import Standings

RULE_IN_WORDS: dict[Rule, str] = {
    "egalitarian": "picks the option whose least happy owner is happiest, and settles a tie by "
    "the total score",
    "relative": "stretches each owner's scores from 0 to 1 over the options that remain, then "
    "picks the option whose least happy owner is happiest, then the next least happy, and so on",
    "ranked": "has each owner rank the options that remain, then picks the option whose worst "
    "rank is best, then the next worst, and so on",
    "nash": "picks the option with the highest product of the owners' scores, and settles a tie "
    "by the total score",
}

_MAX_DIGITS = 9


def reasons(
    standings: Standings, verdicts: Mapping[str, Sequence[int]], labels: Labels
) -> Iterator[str]:
    total, competing = len(standings.objections), len(standings.values)
    if not competing:
        (nearest,) = standings.nearest_struck(1)
        objectors = [owner for owner, row in verdicts.items() if row[nearest] < 0]
        yield "Every option crossed at least one owner's red line, and a red line is never traded."
        yield f"The nearest miss was {labels.mention(nearest)}, ruled out by {listing(objectors)}."
        return
    if competing == total:
        yield "No option crossed a red line."
    else:
        yield f"Red lines ruled out {total - competing:,} of the {total:,} options."
    if competing == 1:
        yield "The winner was the only option that every owner could accept."
        return
    yield f"The {standings.rule} rule {RULE_IN_WORDS[standings.rule]}."
    winner, second = standings.best(2)
    yield _margin(standings, winner, second, f"the runner-up, {labels.mention(second)}")


def _margin(standings: Standings, winner: int, second: int, runner_up: str) -> str:
    ours, theirs = standings.merit(winner), standings.merit(second)
    if ours <= theirs:
        tie_break = "the earlier option wins" if winner < second else "rounding settled it"
        return f"The winner tied with {runner_up}, and {tie_break}."
    step, (won, lost) = next(
        (step, pair) for step, pair in enumerate(zip(ours, theirs, strict=True)) if len({*pair}) > 1
    )
    noun = "rank" if standings.rule == "ranked" else "score"
    if standings.rule == "nash" and step == 0:
        # The geometric mean orders options as the product does, and stays readable.
        high, low = _apart(_geometric_mean(standings, winner), _geometric_mean(standings, second))
        return f"The winner's geometric mean score was {high}. For {runner_up}, it was {low}."
    if standings.rule == "ranked":
        figures = standings.spell(won), standings.spell(lost)
    else:
        figures = _apart(standings.share(won), standings.share(lost))
    against = "{}, against {}".format(*figures)
    if step == 0:
        values = standings.values[winner]
        who = [owner for owner, value in zip(standings.owners, values, strict=True) if value == won]
        return (
            f"The winner's worst {noun} was {figures[0]}, from {listing(who)}. "
            f"For {runner_up}, it was {figures[1]}."
        )
    if standings.rule in ("egalitarian", "nash"):
        tied = "product" if standings.rule == "nash" else "worst score"
        return f"The winner tied with {runner_up}, on the {tied}. Its total was higher: {against}."
    tied = f"worst {noun}" if step == 1 else f"{step} worst {noun}s"
    return f"The winner tied with {runner_up}, on the {tied}. Its next was better: {against}."


def _geometric_mean(standings: Standings, option: int) -> float:
    values = standings.values[option]
    return prod((float(standings.share(value) ** (1 / len(values))) for value in values), start=1.0)


def _apart(higher: float, lower: float) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to see that they differ."""
    for digits in range(2, _MAX_DIGITS + 1):
        if (first := f"{higher:.{digits}f}") != (second := f"{lower:.{digits}f}"):
            return first, second
    return f"{higher:.2f}", "very slightly less"
