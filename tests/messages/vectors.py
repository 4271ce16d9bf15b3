"""Makes the vectors in docs/vectors from fixed seeds: `python -m tests.messages.vectors`."""

import hashlib
import json
from base64 import b64decode, b64encode
from functools import cache
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from parley.bus.names import Names
from parley.bus.stored import KEY_HEADER, SIGNATURE_HEADER, signature_headers
from parley.files.membership import load_group
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Secret
from parley.protocol.messages.proposals import retry_label
from parley.protocol.messages.shapes import Outcome, Signed
from tests.decision.misdeeds import MISDEEDS, WITHOUT_BOB
from tests.decision.scenes import OPTIONS, VERDICTS, Scene, Sent

FOLDER = Path(__file__).parents[2] / "docs" / "vectors"
NOW = 1_893_456_000_250  # 2030-01-01T00:00:00.250Z


def seed(name):
    return hashlib.sha256(f"Parley test vector: {name}".encode()).digest()


@cache
def identity(name):
    return Identity(load_group(FOLDER / "group.toml"), Secret([seed(name)]), NOW)


def seeded(name):
    numbers = count()
    return lambda size: hashlib.shake_256(f"{name} {next(numbers)}".encode()).digest(size)


def scene(name, **settings):
    return Scene(identity, seeded(name), NOW, **settings)


def honest_decisions():
    """By status, each with the verdicts that were sent."""
    stuck = VERDICTS | {"Ana": [1, -1, -1]}
    grid = scene("deadlock", options={"grid": {"day": ["Fri"], "guests": [10, 20.5, None]}})
    late = scene("timeout").propose().vote(WITHOUT_BOB).after_the_deadline()
    declining = {"Ana": VERDICTS["Ana"], "Bob": None}
    declined = scene("declined").propose().vote(declining)
    rejected = scene("rejected")
    rejected.reword(terms=replace(rejected.proposal.body.terms, rule="nash")).propose()
    reason = "it differs from the group file in its rule"
    return {
        "agreed": (scene("agreed", options=OPTIONS).propose().vote().close().confirm(), VERDICTS),
        "deadlock": (grid.propose().vote(stuck).close().confirm(), stuck),
        "timeout": (late.close(Outcome("timeout", missing=("Bob",))).confirm(), WITHOUT_BOB),
        "declined": (declined.close(Outcome("declined", missing=("Bob",))).confirm(), declining),
        "rejected": (rejected.close(Outcome("rejected", reason=reason)).confirm(), {}),
    }


def valid():
    group = identity("Ana").group
    decisions = [
        {
            "status": status,
            "id": played.id,
            "digest": played.proposal.digest.hex(),
            "verdicts": verdicts,
            "winner": played.receipt.body.outcome.winner,
            "missing": list(played.receipt.body.outcome.missing),
            "transcript_sha256": played.receipt.transcript_sha256,
            "messages": _messages(played),
        }
        for status, (played, verdicts) in honest_decisions().items()
    ]
    label = retry_label(identity("proposer").keys, "order-17")
    return {
        "format": "parley-vectors/1",
        "members": [_member(member.name) for member in group.members],
        "retry": {"member": "proposer", "key": "order-17", "label": _text(label)},
        "decisions": decisions,
    }


def invalid():
    decisions = []
    for name, misdeed in MISDEEDS.items():
        misdeed.play(played := scene(name, timeout=misdeed.timeout))
        expected = {field: getattr(misdeed, field) for field in ("code", "culprit")}
        decisions.append(
            {"name": name, "id": played.id, "caught_by": list(misdeed.caught_by), **expected}
            | {"messages": _messages(played)}
        )
    return {"format": "parley-vectors/1", "decisions": decisions}


def load(name):
    return json.loads((FOLDER / name).read_bytes())


def read_messages(decision):
    """The inverse of `_messages`."""
    group = identity("Ana").group
    senders = {Names(group.id).token(member.name): member.name for member in group.members}
    for message in decision["messages"]:
        tokens, data = message["subject"].split("."), b64decode(message["payload"])
        if headers := message.get("headers"):
            key, signature = (b64decode(headers[name]) for name in (KEY_HEADER, SIGNATURE_HEADER))
            data = Signed(key, data, signature)
        yield Sent(tokens[2], senders.get(tokens[-1]), message["time"], data)


def _messages(played):
    names, messages = Names(identity("Ana").group.id), []
    for sent in played.sent:
        message = {"subject": names.slot(sent.kind, played.id, sent.member), "time": sent.time}
        if isinstance(data := sent.message, Signed):
            message["headers"], data = signature_headers(data), data.body
        messages.append(message | {"payload": _text(data)})
    return messages


def _member(name):
    keys = identity(name).keys
    return {
        "name": name,
        "seed": _text(keys.seed),
        "sign": _text(keys.public.sign),
        "encrypt": _text(keys.public.encrypt),
        "login": keys.public.login,
        "login_seed": keys.login_seed,
        "token": Names(identity(name).group.id).token(name),
    }


def _text(data):
    return b64encode(data).decode()


if __name__ == "__main__":
    for make in (valid, invalid):
        text = json.dumps(make(), indent=1, ensure_ascii=False)
        (FOLDER / f"{make.__name__}.json").write_bytes(f"{text}\n".encode())
