"""Why the winner won, or why nothing did, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from parley.protocol.choice.labels import Labels, listing
from parley.protocol.choice.ranking import Ranking
from parley.protocol.choice.rules import Rule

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
_MAX_MISSES = 3


def reasons(
    ranking: Ranking, verdicts: Mapping[str, Sequence[int]], labels: Labels
) -> Iterator[str]:
    total, competing = len(ranking.objections), len(ranking.values)
    if not competing:
        yield "Every option crossed at least one owner's red line, and a red line is never traded."
        yield _nearest_misses(ranking, verdicts, labels)
        return
    if competing == total:
        yield "No option crossed a red line."
    else:
        yield f"Red lines ruled out {total - competing:,} of the {total:,} options."
    if competing == 1:
        yield "The winner was the only option that every owner could accept."
        return
    yield f"The {ranking.rule} rule {RULE_IN_WORDS[ranking.rule]}."
    winner, second, *third = ranking.best(3)
    is_joint = third and ranking.merit(third[0]) == ranking.merit(second)
    runner_up = "a joint runner-up" if is_joint else "the runner-up"
    yield _margin(ranking, winner, second, f"{runner_up}, {labels.mention(second)}")


def _nearest_misses(ranking: Ranking, verdicts: Mapping[str, Sequence[int]], labels: Labels) -> str:
    """Every option with the fewest objections, so that a tie singles out no owner."""
    fewest = min(ranking.objections)
    tied = [option for option, count in enumerate(ranking.objections) if count == fewest]

    def objectors(options: Sequence[int]) -> str:
        return listing([who for who, row in verdicts.items() if any(row[o] < 0 for o in options)])

    if len(tied) == 1:
        return f"The nearest miss was {labels.mention(tied[0])}, ruled out by {objectors(tied)}."
    owners = "one owner" if fewest == 1 else f"{fewest} owners"
    lead = f"{len(tied):,} options came equally near, each ruled out by {owners}"
    if len(tied) > _MAX_MISSES:
        return f"{lead}. Those red lines came from {objectors(tied)}."
    return f"{lead}: {'; '.join(f'{labels.mention(o)} by {objectors([o])}' for o in tied)}."


def _margin(ranking: Ranking, winner: int, second: int, runner_up: str) -> str:
    ours, theirs = ranking.merit(winner), ranking.merit(second)
    if ours <= theirs:
        tie_break = "the earlier option wins" if winner < second else "rounding settled it"
        return f"The winner tied with {runner_up}, and {tie_break}."
    step, (won, lost) = next(
        (step, pair) for step, pair in enumerate(zip(ours, theirs, strict=True)) if len({*pair}) > 1
    )
    noun = "rank" if ranking.rule == "ranked" else "score"
    if ranking.rule == "nash" and step == 0:
        # The geometric mean orders options as the product does, and stays readable.
        high, low = _apart(_geometric_mean(ranking, winner), _geometric_mean(ranking, second))
        return f"The winner's geometric mean score was {high}. For {runner_up}, it was {low}."
    if ranking.rule == "ranked":
        figures = ranking.spell(won), ranking.spell(lost)
    else:
        figures = _apart(ranking.share(won), ranking.share(lost))
    against = "{}, against {}".format(*figures)
    if step == 0:
        values = ranking.values[winner]
        who = [owner for owner, value in zip(ranking.owners, values, strict=True) if value == won]
        return (
            f"The winner's worst {noun} was {figures[0]}, from {listing(who)}. "
            f"For {runner_up}, it was {figures[1]}."
        )
    if ranking.rule in ("egalitarian", "nash"):
        tied = "product" if ranking.rule == "nash" else "worst score"
        return f"The winner tied with {runner_up}, on the {tied}. Its total was higher: {against}."
    tied = f"worst {noun}" if step == 1 else f"{step} worst {noun}s"
    return f"The winner tied with {runner_up}, on the {tied}. Its next was better: {against}."


def _geometric_mean(ranking: Ranking, option: int) -> float:
    values = ranking.values[option]
    return prod((float(ranking.share(value) ** (1 / len(values))) for value in values), start=1.0)


def _apart(higher: float, lower: float) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to see that they differ."""
    for digits in range(2, _MAX_DIGITS + 1):
        if (first := f"{higher:.{digits}f}") != (second := f"{lower:.{digits}f}"):
            return first, second
    return f"{higher:.2f}", "very slightly less"
