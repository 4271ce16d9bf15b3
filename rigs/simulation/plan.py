"""What a seed chooses: the group, what each owner does, and how hard the faults are."""

from dataclasses import dataclass
from random import Random

from parley.protocol.choice.rules import SCALE
from parley.protocol.group.modes import MODES

FAULTS = ("drop", "repeat", "delay", "stale", "crash", "skew")
LONG_TIMEOUT = 3600  # past the end of the run, so only the ballots can close the decision

_MODES = ("open", "sealed") * 10 + ("blind",)  # garbling takes several times as long
_VERDICTS = (-1, 0, 1, SCALE // 4, SCALE // 3, SCALE // 2, SCALE // 2, SCALE, SCALE)  # many ties


@dataclass(frozen=True)
class Plan:
    mode: str
    rule: str
    auditors: int
    confirmations: int | None
    workers: int
    timeout: float
    conduct: dict[str, str]  # by owner
    verdicts: dict[str, list[int]]
    chances: dict[str, float]  # of each fault, at each step where it can strike
    faulty_for: int  # milliseconds
    slowest_answer: int  # milliseconds


def draw_plan(random: Random, mode: str | None) -> Plan:
    drawn = random.choice(_MODES)
    mode = mode or drawn
    auditors = random.randint(int(MODES[mode].relies_on_auditors), 3)
    owners = ["Ana", "Bob", "Cara", "Dev", "Eli", "Fay"][: random.choice((2, 2, 3, 3, 3, 6))]
    timeout, options = random.choice((0.3, 2, 5, LONG_TIMEOUT)), random.randint(1, 4)
    conducts = ["votes"] * 14 + ["declines", "spoils"]
    if MODES[mode].circuit:
        conducts += ["spoils the seed"]  # and then votes
    if timeout != LONG_TIMEOUT:
        conducts += ["silent", "late", "borderline", "borderline", "borderline"]
    return Plan(
        mode=mode,
        rule=random.choice(MODES[mode].rules),
        auditors=auditors,
        confirmations=random.choice((None, 2)) if auditors == 3 else None,
        workers=random.randint(1, 3),
        timeout=timeout,
        conduct={owner: random.choice(conducts) for owner in owners},
        verdicts={owner: random.choices(_VERDICTS, k=options) for owner in owners},
        chances={
            fault: random.choice((0, 0.1, 0.6 if fault in ("stale", "skew") else 0.25))
            / (5 if fault == "crash" else 1)
            for fault in FAULTS
        },
        faulty_for=random.choice((1000, 4000, 8000)),
        slowest_answer=random.choice((5, 2000, 20_000 if timeout == LONG_TIMEOUT else 5)),
    )
