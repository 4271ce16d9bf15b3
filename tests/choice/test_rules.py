"""Each rule against a direct reading of its definition in exact fractions."""

import random
from fractions import Fraction
from math import prod

import pytest

from parley.protocol import InputError
from parley.protocol.choice.rules import RULES, SCALE, pick_winner
from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.verdicts import RED_LINE, mask, pack, unpack


def exact_winner(rule, rows):
    """`rows` holds a Fraction for each owner and option, or None for a red line."""
    competing = [i for i in range(len(rows[0])) if all(row[i] is not None for row in rows)]

    def relative(row, i):
        least, most = min(row[j] for j in competing), max(row[j] for j in competing)
        return (row[i] - least) / (most - least) if most > least else 1

    def rank(row, i):
        below = sum(row[j] < row[i] for j in competing)
        return below + Fraction(sum(row[j] == row[i] for j in competing) + 1, 2)

    def merit(i):
        scores = [row[i] for row in rows]
        if rule in ("relative", "ranked"):
            return sorted((relative if rule == "relative" else rank)(row, i) for row in rows)
        return min(scores) if rule == "egalitarian" else prod(scores), sum(scores)

    return max(competing, key=lambda i: (merit(i), -i), default=None)


def tables(count):
    """Seeded tables of small fractions, so that most have ties."""
    rng = random.Random(7)
    for _ in range(count):
        options, vetoes = rng.randint(1, 8), rng.choice([0, 0.1, 0.3])
        yield [
            [
                None if rng.random() < vetoes else Fraction(rng.randint(0, parts), parts)
                for _ in range(options)
            ]
            for parts in rng.choices([1, 2, 3, 4, 7, 10, 13, 300], k=rng.randint(1, 5))
        ]


def ballot(row, rule):
    # A red-lined option gets the top score, and the rest the noise of a `lower` term.
    scores = [1.0 if score is None else 1.0 - float(1 - score) for score in row]
    assessment = Assessment([score is not None for score in row], scores)
    return unpack(pack(mask(assessment, rule)), len(row))


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_agrees_with_exact_arithmetic_and_no_red_lined_option_wins(rule):
    for rows in tables(1500):
        expected = exact_winner(rule, rows)
        whole = [[RED_LINE if s is None else int(s * SCALE) for s in row] for row in rows]
        assert pick_winner(rule, whole) == expected, rows
        winner = pick_winner(rule, [ballot(row, rule) for row in rows])
        assert winner == expected, rows
        assert winner is None or all(row[winner] is not None for row in rows)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_tells_apart_verdicts_that_differ_by_one(rule):
    rng = random.Random(11)
    near = [0, 1, SCALE // 2, SCALE // 2 + 1, SCALE - 2, SCALE - 1, SCALE]
    for _ in range(300):
        rows = [rng.choices(near, k=5) for _ in range(rng.randint(2, 6))]
        assert pick_winner(rule, rows) == exact_winner(rule, [list(map(Fraction, r)) for r in rows])


@pytest.mark.parametrize("rule", ["relative", "ranked"])
def test_an_owners_scale_does_not_leave_it(rule):
    row = [Fraction(tenths, 10) for tenths in (3, 9, 4, 4, 7)]
    assert ballot(row, rule) == ballot([score / 100 for score in row], rule)


@pytest.mark.parametrize("rule", RULES)
def test_a_red_line_carries_no_score(rule):
    low, high = (Assessment([True, False, True], [0.2, score, 0.4]) for score in (0.0, 0.9))
    assert mask(low, rule) == mask(high, rule)
    assert mask(low, rule)[1] == RED_LINE


@pytest.mark.parametrize("data", [pack([0]), pack([0, 0, 0]), pack([0, -2]), pack([0, SCALE + 1])])
def test_verdicts_of_the_wrong_size_or_range_are_refused(data):
    with pytest.raises(ValueError, match="verdict"):
        unpack(data, 2)


def test_an_unknown_rule_lists_the_known_ones():
    with pytest.raises(InputError, match="egalitarian, relative, ranked, nash"):
        pick_winner("majority", [[1]])
