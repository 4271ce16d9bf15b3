"""The judgement of probing alone, against seeded probers and honest proposers."""

import random

import pytest

from parley.owner.trails import ProbingGuard
from parley.protocol import parse_sheet
from parley.protocol.choice.options import Options


class Held(Exception):
    pass


class Store(dict):
    trail, keep_trail = dict.get, dict.__setitem__


class Owner:
    def __init__(self, limit, op="<="):
        self.limit, self.is_cap = limit, "<" in op
        self.sheet = parse_sheet({"owner": "B", "hard": [{"attr": "x", "op": op, "value": limit}]})
        self.trails = ProbingGuard(Store())

    def ask(self, *values):
        """For each value, whether the line is above it."""
        options = Options.parse([{"x": value} for value in values])
        if self.trails.admit("P", self.sheet, options):
            raise Held
        return [passed == self.is_cap for passed in self.sheet.assess(options).acceptable]


def search(owner, low, high, cuts=(0.5,), open_unlocked=list, between=lambda: None, rounding=float):
    """Narrow the range until held, and return its width then."""
    for _ in range(200):
        values = [rounding(low + (high - low) * cut) for cut in cuts]
        try:
            between()
            answers = owner.ask(*values, *open_unlocked())
        except Held:
            return high - low
        for value, is_above in zip(values, answers, strict=False):
            low, high = (max(low, value), high) if is_above else (low, min(high, value))
    return 0


def owners(count=60):
    for seed in range(count):
        chance = random.Random(seed)
        limit = chance.randrange(50_000, 950_000) + chance.choice([0, 0.5])
        yield Owner(limit, chance.choice(["<", "<=", ">", ">="])), chance


@pytest.mark.parametrize("cuts", [(0.5,), (0.1,), (0.3,), (1 / 3, 2 / 3), (0.25, 0.5, 0.75)])
def test_a_search_is_stopped_short(cuts):
    for owner, _ in owners(200):
        assert search(owner, 0, 1e6, cuts, rounding=round) > 0.02 * owner.limit


def test_a_search_from_a_good_guess_or_below_zero_is_stopped_short():
    for limit in range(605, 800, 7):
        assert search(Owner(limit), 500, 900) > 0.02 * limit
        assert search(Owner(-limit, ">="), -1000, 0) > 0.02 * limit


@pytest.mark.parametrize("rounding", [float, int, round])
def test_halving_from_a_close_start_is_stopped_short(rounding):
    for limit in range(601, 800):
        assert search(Owner(limit), 600, 800, rounding=rounding) > 0.02 * limit


@pytest.mark.parametrize("step", [0.005, -0.005])
def test_a_value_that_creeps_is_held_only_near_the_line(step):
    owner, value = Owner(700), 100 if step > 0 else 5_000
    with pytest.raises(Held):
        while owner.ask(value := value * (1 + step)) == [step > 0]:
            pass
    assert 0.02 < abs(value / 700 - 1) < 0.25


def test_a_limit_of_zero_or_a_small_whole_number_is_not_pinned():
    assert search(Owner(0), -700, 1000) > 20
    assert search(Owner(0, ">"), -1, 1) > 0.02
    for limit in range(1, 100):
        for top in (100, 128):
            assert search(Owner(limit), 0, top, rounding=int) > max(1, 0.02 * limit), limit


def test_decoys_beside_or_between_the_probes_do_not_hide_them():
    for owner, chance in owners():
        width = search(
            owner, 0, 1e6, open_unlocked=lambda c=chance: [-c.random(), 1e6 + c.random()]
        )
        assert width > 0.02 * owner.limit
    for owner, chance in owners():
        owner.ask(0), owner.ask(1e6)

        def decoys(owner=owner, chance=chance):
            for _ in range(10):
                owner.ask(-chance.random())

        assert search(owner, 0, 1e6, between=decoys) > 0.02 * owner.limit


def test_earlier_lists_that_bracket_the_line_do_not_hide_a_search():
    for owner, chance in owners():
        owner.ask(*range(0, 1_000_001, 1_000))
        for _ in range(5):
            owner.ask(0, 1e6, *(chance.randrange(10**6) for _ in range(10)))
        assert search(owner, 0, 1e6) > 0.02 * owner.limit


@pytest.mark.parametrize("step", [0.001, 0.01, 0.019, -0.001, -0.01, -0.019])
def test_steps_are_stopped_before_they_cross_the_line(step):
    for owner, chance in owners():
        start = owner.limit * (1 - step * chance.uniform(6, 30))
        with pytest.raises(Held):
            for number in range(100):
                value = start * (1 + step) ** number
                assert owner.ask(value) == [step > 0]


def test_a_prober_cannot_end_its_halving_with_an_uneven_question():
    owner = Owner(700)
    for value in (500, 750, 625, 687, 718):
        owner.ask(value)
    with pytest.raises(Held):
        owner.ask(695)


def test_a_prober_that_was_stopped_cannot_wait_it_out_with_decoys():
    owner = Owner(700)
    for value in range(650, 655):
        owner.ask(value)
    for value in range(100):
        with pytest.raises(Held):
            owner.ask(655)
        owner.ask(value)


def test_a_hold_is_the_same_wherever_the_line_lies_in_the_known_range():
    def is_held(limit, value):
        owner = Owner(limit)
        for earlier in (500, 750, 625, 687, 718):
            owner.ask(earlier)
        try:
            return not owner.ask(value)
        except Held:
            return True

    seen = [{is_held(limit, value) for limit in range(688, 718, 3)} for value in range(680, 725)]
    assert all(len(results) == 1 for results in seen)
    assert {True} in seen and {False} in seen


def test_repeats_and_a_few_honest_rounds_are_not_held():
    for owner, chance in owners():
        menu = [chance.randrange(10**6) for _ in range(chance.choice([1, 3, 17, 100]))]
        for _ in range(30):
            owner.ask(*chance.sample(menu, len(menu)))
    for owner, chance in owners():
        price, count = owner.limit * chance.uniform(1.02, 1.3), chance.randint(1, 3)
        for _ in range(5):
            if any(owner.ask(*(price * (1 + extra / 50) for extra in range(count)))):
                break
            price *= chance.uniform(0.93, 0.995)


GATES = {
    "even": (80, lambda chance: [chance.uniform(0, 160)]),
    "tight": (80, lambda chance: [round(chance.gauss(80, 2), 1)]),
    "small integers": (3, lambda chance: [chance.randrange(8)]),
    "five options": (80, lambda chance: [chance.randrange(100) for _ in range(5)]),
}


def held_gates(kind, count, length):
    limit, draw = GATES[kind]
    held = 0
    for seed in range(count):
        owner, chance = Owner(limit, "<"), random.Random(seed)
        try:
            for _ in range(length):
                owner.ask(*draw(chance))
        except Held:
            held += 1
    return held


@pytest.mark.parametrize("kind", GATES)
def test_a_gate_that_often_deadlocks_is_not_held(kind):
    assert held_gates(kind, 30, 150) == 0
