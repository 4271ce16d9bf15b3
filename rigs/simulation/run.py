"""Plays one decision for each seed."""

from collections import Counter
from functools import cache, lru_cache
from random import Random
from unittest.mock import patch

from msgspec.structs import replace
from nacl import bindings as sodium

from parley.protocol.group import roster
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Secret
from parley.protocol.group.trial import trial_group
from rigs.simulation import invariants
from rigs.simulation.broker import Broker
from rigs.simulation.members import Auditor, Follower, Owner, Proposer, Worker
from rigs.simulation.plan import draw_plan
from rigs.simulation.world import START, Violation, World

_TO_SETTLE = 60_000  # once the faults have stopped
_PURE = ("crypto_sign_open", "crypto_secretbox_open_easy")  # members repeat each other's calls


def simulate(seeds, mode=None, trace=None):
    """Counts the statuses and faults. Raises a `Violation` that says how to replay it."""
    counts = Counter()
    with patch.multiple(sodium, **{name: lru_cache(256)(getattr(sodium, name)) for name in _PURE}):
        for seed in seeds:
            try:
                counts += _play(seed, mode, trace)
            except Exception as error:
                replay = f"python -m rigs.simulation --replay {seed}"
                replay += f" --mode {mode}" if mode else ""
                raise Violation(f"{error}\nReplay it: {replay}") from error
    return counts


def _play(seed, mode, trace):
    random = Random(seed)
    plan = draw_plan(random, mode)
    world = World(random, plan, trace)
    world.note(plan)
    broker = Broker(world)
    identities = _identities(
        tuple(plan.conduct), plan.rule, plan.mode, plan.auditors, plan.confirmations
    )
    proposer = Proposer(world, identities["proposer"], broker)

    def cast(role, names):
        return [role(world, identities[name], broker, proposer.id) for name in names]

    workers = cast(Worker, ["coordinator"] * plan.workers)
    daemons = cast(Owner, plan.conduct) + cast(Auditor, proposer.identity.roster.auditors)
    followers = cast(Follower, ["outsider", random.choice(list(plan.conduct))])
    broker.consumers["proposal"] = [workers, *([member] for member in daemons + followers)]
    broker.consumers["ballot"] = [workers]
    broker.consumers["receipt"] = [[daemon] for daemon in daemons]
    broker.listeners = [follower.on_news for follower in (proposer, *followers)]
    proposer.propose()
    world.run(until=world.calm_at + _TO_SETTLE)
    status = invariants.check(plan, broker.slots, proposer, [proposer, *daemons, *followers])
    return world.struck + Counter([status])


@cache
def _identities(owners, rule, mode, auditors, confirmations):
    random = Random(0).randbytes
    group, secrets = trial_group(owners, random, rule=rule, ballots=mode, auditors=auditors)
    secrets["outsider"] = Secret([random(32)])
    outsider = roster.Member("outsider", ("observer",), secrets["outsider"].public)
    group = replace(group, members=(*group.members, outsider), confirmations=confirmations)
    return {name: Identity(group, secret, START) for name, secret in secrets.items()}
