"""What one owner gains by misreporting under each rule, while the others are honest.

Every true score is uniform on [0, 1] and independent. The one owner has no true red line, and
does not know the others' scores. Every rule and ballot meets the same seeded decisions.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from parley.protocol.choice.rules import RULES, Rule, pick_winner
from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.verdicts import mask

RED_LINE_CHANCE = 0.05  # for each honest owner and option


def honest(scores: Sequence[float]) -> Assessment:
    return Assessment([True] * len(scores), scores)


def shrunk(scores: Sequence[float]) -> Assessment:
    return honest([score / 100 for score in scores])


def favourite_only(scores: Sequence[float]) -> Assessment:
    best = max(scores)
    return honest([float(score == best) for score in scores])


def false_red_lines(scores: Sequence[float]) -> Assessment:
    best = max(scores)
    return Assessment([score == best for score in scores], scores)


Ballot = Callable[[Sequence[float]], Assessment]
BALLOTS: dict[str, Ballot] = {
    "Honest": honest,
    "Scores shrunk a hundredfold": shrunk,
    "1 for the favourite, else 0": favourite_only,
    "Red lines on all but the favourite": false_red_lines,
}


class Payoff(NamedTuple):
    favourite: float  # the share of decisions that the owner's favourite won
    deadlock: float
    score: float  # the owner's mean true score of the outcome, a deadlock counting 0


def simulate(
    rule: Rule, ballot: Ballot, *, decisions: int, options: int, owners: int, seed: int
) -> Payoff:
    rng = random.Random(seed)
    favourites, deadlocks, total = 0, 0, 0.0
    for _ in range(decisions):
        truth, *others = ([rng.random() for _ in range(options)] for _ in range(owners))
        assessments = [
            Assessment([rng.random() >= RED_LINE_CHANCE for _ in scores], scores)
            for scores in others
        ]
        winner = pick_winner(rule, [mask(each, rule) for each in (ballot(truth), *assessments)])
        if winner is None:
            deadlocks += 1
        else:
            favourites += truth[winner] == max(truth)
            total += truth[winner]
    return Payoff(favourites / decisions, deadlocks / decisions, total / decisions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"decisions": 10_000, "options": 10, "owners": 3, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    sizes = vars(parser.parse_args())
    if min(sizes["decisions"], sizes["options"], sizes["owners"]) < 1:
        parser.error("decisions, options and owners must each be 1 or more")
    print("| Ballot |", " | ".join(f"`{rule}`" for rule in RULES), "| Deadlocks |")
    print("|---" * (len(RULES) + 2) + "|")
    for name, ballot in BALLOTS.items():
        payoffs = [simulate(rule, ballot, **sizes) for rule in RULES]
        cells = " | ".join(f"{payoff.favourite:.0%}, {payoff.score:.2f}" for payoff in payoffs)
        print(f"| {name} | {cells} | {payoffs[0].deadlock:.0%} |")  # red lines alone decide this


if __name__ == "__main__":
    main()
