"""What each key opens, and what is left in files and logs."""

import base64
from unittest.mock import patch

import msgspec
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from parley.protocol.decision.saved import save, save_disputed
from parley.protocol.garbling import shares
from parley.protocol.messages.shapes import encode
from parley.report import render_receipt
from tests.blind.board import PARTICIPANTS, Board
from tests.decision.scenes import VERDICTS


def readable(value, keys):
    """All the bytes that these keys get out of a message. They are tried on every wrapped key."""
    if isinstance(value, bytes):
        try:
            return value + readable(msgspec.msgpack.decode(value), keys)
        except (ValueError, TypeError):
            return value
    if isinstance(value, list):
        return b"".join(readable(item, keys) for item in value)
    if not isinstance(value, dict):
        return b""
    found = readable(list(value.values()), keys)
    for wrapped in value["keys"].values() if "sender" in value else ():
        for each in keys:
            try:
                shared, nonce = each.shared_with(value["sender"]), value["nonce"]
                key = sodium.crypto_secretbox_open_easy(wrapped, nonce, shared)
                found += readable(
                    sodium.crypto_secretbox_open_easy(value["body"], nonce, key), keys
                )
            except CryptoError:
                continue
    return found


def watch_garbling(seen):
    garble = shares.garble

    def watched(circuit, position, seed, *more):
        seen.append((seed, (made := garble(circuit, position, seed, *more)).share))
        return made

    return patch.object(shares, "garble", watched)


def test_every_key_on_every_message():
    board, seen = Board(), []
    with watch_garbling(seen):
        board.vote().close()
    board.confirm()
    secrets = {b"Pick a venue": PARTICIPANTS, b"rooftop": PARTICIPANTS}
    secrets[board.proposal.content.salt] = PARTICIPANTS
    for owner, (seed, share) in zip(VERDICTS, seen, strict=True):
        secrets[seed] = VERDICTS
        secrets[share.labels[:16]] = ("coordinator", "auditor")
        secrets[board.own[owner].opening.verdicts] = [owner]
        secrets[board.own[owner].opening.salt] = [owner]

    stored = [sent.message for sent in board.slots.values()]
    stored = [message if isinstance(message, bytes) else encode(message) for message in stored]
    opened = {name: readable(stored, secret.keys) for name, secret in board.secrets.items()}
    for secret, readers in secrets.items():
        assert {name for name in opened if secret in opened[name]} == set(readers)


def spellings(secret):
    """As bytes, hex, a `repr`, and base64 at each alignment."""
    encoded = [base64.b64encode(secret[skip:])[:16] for skip in range(3)]
    return [secret, secret.hex().encode(), repr(secret)[2:-1].encode(), *encoded]


async def test_no_seed_or_input_label_is_in_a_file_or_a_log(network, capfd):
    net, seen = await network(ballots="blind"), []
    await net.start()
    with watch_garbling(seen):
        id = (await (await net.client()).decide("Where to meet", net.spec.options, 20)).id
    kept = {}
    for name in net.trial.stems:
        finding = (await (await net.client(name)).wait(id)).finding
        evidence = save_disputed(finding.proposal.signed, finding.receipt, finding.own)
        page = render_receipt(net.trial.group, save(finding))
        kept[name] = encode([save(finding), evidence, page])
    await net.close()
    files = {path: path.read_bytes() for path in net.trial.folder.rglob("*") if path.is_file()}
    logs = "".join(capfd.readouterr()).encode()
    everything = b"".join([*files.values(), *kept.values(), logs])

    assert len(seen) == 3 and id.encode() in logs
    for seed, share in seen:
        for secret in (seed, share.labels[:16], share.labels[-16:], share.slice[-16:]):
            assert not any(spelling in everything for spelling in spellings(secret))
    folders = (net.trial.folder / "broker", net.trial.data("auditor"))
    operators = [data for path, data in files.items() if any(map(path.is_relative_to, folders))]
    for words in (b"Where to meet", b"garden"):
        assert words in kept["Ana"]
        assert words not in b"".join([*operators, kept["coordinator"], kept["auditor"], logs])
