"""Seeded specs for the core's tests."""

import random

VENUE_SHA256 = "8904d3475702417dfea9faa29cba1a8fb3f9fd001037d6b371717be2757385a1"
REGIONS = ["eu", "zürich", "東京", 'the "north"']


def random_party(rng, owner):
    hard = [
        {"attr": "price", "op": "<=", "value": rng.randrange(50, 110, 10)},
        {"attr": "region", "op": "not_in", "value": [rng.choice(REGIONS)]},
        {"attr": "insured", "op": "==", "value": True},
    ]
    utility = [
        {"attr": "price", "direction": rng.choice(["lower", "higher"]), "lo": 0, "hi": 100},
        {"attr": "price", "direction": "higher", "lo": 0, "hi": 10 ** rng.randint(2, 9)},
        {"attr": "rating", "direction": "higher", "lo": 1, "hi": 5, "weight": rng.randint(0, 3)},
        {"attr": "region", "prefer": rng.choice(REGIONS), "weight": rng.choice([1, 0.3])},
    ]
    return {
        "owner": owner,
        "hard": rng.sample(hard, rng.randint(0, 1)),
        "utility": rng.sample(utility, rng.randint(0, 3)),
    }


def random_spec(seed):
    """Coarse values, so that many options tie but for float noise."""
    rng = random.Random(seed)
    options = [
        {
            "id": index,
            "price": rng.randrange(0, 110, 10),
            "rating": rng.randint(2, 10) / 2 if index else 3.5,
            "region": rng.choice(REGIONS),
            "insured": rng.random() < 0.8,
        }
        for index in range(rng.randint(1, 9))
    ]
    parties = [random_party(rng, f'Zoë "{index}"') for index in range(rng.randint(1, 5))]
    return {"title": "Generated", "options": options, "parties": parties}
