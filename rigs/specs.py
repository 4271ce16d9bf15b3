"""Seeded purchasing decisions of any size."""

import random

_REGIONS = ["eu", "uk", "us", "apac", "latam"]


def make_spec(options: int, owners: int, seed: int) -> dict[str, object]:
    rng = random.Random(seed)
    offers = [
        {
            "id": f"offer-{number}",
            "price": rng.randrange(1_000, 100_000),
            "days": rng.randrange(1, 90),
            "region": rng.choice(_REGIONS),
            "certified": rng.random() < 0.9,
        }
        for number in range(options)
    ]
    parties = [_party(f"owner-{number}", rng) for number in range(owners)]
    return {"title": f"{options} offers, {owners} owners", "options": offers, "parties": parties}


def _party(owner: str, rng: random.Random) -> dict[str, object]:
    def scale(attr: str, direction: str, hi: int) -> dict[str, object]:
        return {
            "attr": attr,
            "direction": direction,
            "lo": 0,
            "hi": hi,
            "weight": rng.randint(1, 5),
        }

    return {
        "owner": owner,
        "hard": [
            {"attr": "price", "op": "<=", "value": rng.randrange(80_000, 100_000)},
            {"attr": "certified", "op": "==", "value": True},
        ],
        "utility": [
            scale("price", rng.choice(["lower", "higher"]), 100_000),
            scale("days", "lower", 90),
            {"attr": "region", "prefer": rng.choice(_REGIONS)},
        ],
    }
