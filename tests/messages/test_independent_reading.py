"""A second client, written from docs/protocol.md, that must agree with the vectors.

It imports nothing of Parley, and uses msgspec only to decode MessagePack. The vectors' group has
no dates and no topics, and its rule is `egalitarian`.
"""

import hashlib
import json
import struct
import tomllib
from base64 import b32encode, b64decode
from binascii import crc_hqx
from datetime import datetime
from math import prod
from pathlib import Path

import pytest
from msgspec.msgpack import decode
from nacl.exceptions import BadSignatureError
from nacl.public import Box, PrivateKey, PublicKey
from nacl.secret import SecretBox
from nacl.signing import SigningKey, VerifyKey

FOLDER = Path(__file__).parents[2] / "docs" / "vectors"
GROUP = tomllib.loads((FOLDER / "group.toml").read_text("utf-8"))
VALID = json.loads((FOLDER / "valid.json").read_bytes())
INVALID = json.loads((FOLDER / "invalid.json").read_bytes())
SEEDS = {member["name"]: b64decode(member["seed"]) for member in VALID["members"]}
KEYS = {member["name"]: member["keys"] for member in GROUP["members"]}
ROLES = {"proposal": "proposer", "seed": "owner", "ballot": "owner", "confirm": "auditor"}


class Failed(Exception):
    pass


def require(condition, code):
    if not condition:
        raise Failed(code)


def names(role):
    return sorted(member["name"] for member in GROUP["members"] if role in member["roles"])


def sha256(purpose, *parts):
    return hashlib.sha256(f"parley/1/{purpose}\n".encode() + b"".join(parts)).digest()


def derive(name, purpose):
    return hashlib.blake2b(f"parley/1/{purpose}".encode(), key=SEEDS[name], digest_size=32).digest()


def token(name):
    return sha256("member", f"{GROUP['id']}\n{name}".encode()).hex()[:32]


def nkey(data):
    return b32encode(data + crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")


def signer(kind, signed):
    holders = names(ROLES.get(kind, "coordinator"))
    name = next((n for n in holders if b64decode(KEYS[n]["sign"]) == signed["key"]), None)
    require(name, "unknown_key")
    try:
        message = f"parley/1/{kind}\n".encode() + signed["body"]
        VerifyKey(signed["key"]).verify(message, signed["signature"])
    except BadSignatureError:
        raise Failed("bad_signature") from None
    return name


def unseal(name, sealed):
    return decode(decrypt(name, sealed))


def decrypt(name, sealed):
    secret = PrivateKey(derive(name, "encrypt"))
    wrapped = sealed["keys"].get(bytes(secret.public_key)[:8])
    require(wrapped, "not_a_recipient")
    body_key = Box(secret, PublicKey(sealed["sender"])).decrypt(wrapped, sealed["nonce"])
    return SecretBox(body_key).decrypt(sealed["body"], sealed["nonce"])


class Decision:
    def __init__(self, vector):
        self.id = vector["id"]
        self.slots = {message["subject"]: message for message in vector["messages"]}

    def slot(self, kind, member=None):
        subject = f"parley.{GROUP['id']}.{kind}.{self.id}"
        return self.slots.get(f"{subject}.{token(member)}" if member else subject)

    def payload(self, kind, member=None):
        return decode(b64decode(self.slot(kind, member)["payload"]))

    def addressed(self, body):
        require((body["group"], body["id"]) == (GROUP["id"], self.id), "wrong_decision")
        return body

    def plain(self, kind, member=None):
        message = self.slot(kind, member)
        key, signature = (message["headers"][f"Parley-{name}"] for name in ("Key", "Signature"))
        signed = {"key": key, "signature": signature, "body": message["payload"]}
        signer(kind, {field: b64decode(value) for field, value in signed.items()})
        return self.addressed(json.loads(b64decode(message["payload"])))

    def is_attested(self, status, digest):
        if not self.slot("confirm", "auditor"):
            return False
        said = self.plain("confirm", "auditor")
        require((said["status"], said["transcript_sha256"]) == (status, digest), "second_outcome")
        require(said["result"] == "confirmed", said["code"])
        return True

    def follow(self):
        record = self.plain("audit")
        return self.is_attested(record["status"], record["transcript_sha256"])

    def take_part(self, name):
        self.read_proposal(name)
        parcel = self.payload("receipt")
        self.read_receipt(unseal(name, parcel["receipt"]))
        self.check_status()
        if self.status in ("agreed", "deadlock"):
            if name in self.proposal["terms"]["readers"]:
                self.replay(unseal(name, parcel["openings"]))
            if name in names("owner"):
                self.check_own_ballot(name)
        if name in names("auditor"):
            self.check_deadlines()
        return self.is_attested(self.status, self.hash)

    def read_proposal(self, name):
        signed = unseal(name, self.payload("proposal"))
        signer("proposal", signed)
        self.proposal = body = self.addressed(decode(signed["body"]))
        id = sha256("id", GROUP["id"].encode(), signed["key"], body["label"]).hex()[:32]
        require(id == self.id, "wrong_decision")
        self.digest = sha256("digest", signed["key"], signed["signature"], signed["body"])
        owners = [{"name": n, "key": b64decode(KEYS[n]["sign"])} for n in names("owner")]
        terms = {"owners": owners, "readers": names("auditor"), "rule": GROUP["rule"]}
        self.is_valid = body["terms"] == terms and self.slot("proposal")["time"] <= body["deadline"]
        choices = body["choices"]
        self.count = len(choices.get("options", ())) or prod(map(len, choices["grid"].values()))

    def read_receipt(self, signed):
        signer("receipt", signed)
        self.receipt = self.addressed(decode(signed["body"]))
        self.hash = sha256("transcript", signed["body"]).hex()
        self.outcome = self.receipt["outcome"]
        self.status = self.outcome["status"]
        require(self.receipt["proposal"] == self.digest, "wrong_proposal")
        self.commitments = {}
        for ballot in self.receipt["ballots"]:
            try:
                owner, body = signer("ballot", ballot), decode(ballot["body"])
            except Failed as failed:
                is_unknown = str(failed) == "unknown_key"
                raise Failed("unknown_ballot_key" if is_unknown else "bad_ballot") from None
            require((body["owner"], body["proposal"]) == (owner, self.digest), "bad_ballot")
            require(owner not in self.commitments, "bad_ballot")
            self.commitments[owner] = body["commitment"]

    def check_status(self):
        status, (winner, missing) = self.status, map(self.outcome.get, ("winner", "missing"))
        require(self.is_valid or status in ("rejected", "declined"), "invalid_proposal")
        committed = {owner for owner, commitment in self.commitments.items() if commitment}
        declined = self.commitments.keys() - committed
        if status in ("agreed", "deadlock"):
            require(committed == set(names("owner")), "missing_ballot")
        if status == "timeout":
            require(
                not declined and set(missing) == set(names("owner")) - committed, "wrong_status"
            )
        if status == "declined":
            require(declined <= set(missing) and not committed & set(missing), "wrong_status")
        require(bool(missing) == (status in ("timeout", "declined")), "wrong_status")
        require(winner in (range(self.count) if status == "agreed" else [None]), "wrong_status")
        require(status == "rejected" or self.outcome["reason"] is None, "wrong_status")

    def verdicts(self, owner, opening):
        require(opening, "wrong_verdicts")
        commitment = sha256("verdicts", self.digest, opening["salt"], opening["verdicts"])
        require(commitment == self.commitments[owner], "wrong_verdicts")
        return list(struct.unpack(f"<{self.count}i", opening["verdicts"]))

    def replay(self, openings):
        self.rows = {owner: self.verdicts(owner, openings.get(owner)) for owner in names("owner")}
        columns = enumerate(zip(*self.rows.values(), strict=True))
        merits = {index: (min(c), sum(c), -index) for index, c in columns if -1 not in c}
        winner = max(merits, key=merits.get, default=None)
        require(winner == self.outcome["winner"], "wrong_winner")

    def check_own_ballot(self, name):
        parcel = unseal(name, self.payload("ballot", name))
        require(parcel["ballot"] in self.receipt["ballots"], "omitted_ballot")
        if (winner := self.outcome["winner"]) is not None:
            require(self.verdicts(name, parcel["opening"])[winner] != -1, "red_line_crossed")

    def check_deadlines(self):
        deadline = self.proposal["deadline"]
        require(not self.is_valid or self.status != "rejected", "wrong_rejection")
        for owner in {*self.commitments, *self.outcome["missing"]}:
            in_time = (ballot := self.slot("ballot", owner)) and ballot["time"] <= deadline
            if self.status == "timeout" and owner in self.outcome["missing"]:
                require(not in_time, "omitted_ballot")
            else:
                require(in_time, "late_ballot")
        if self.status == "timeout":
            require(self.slot("receipt")["time"] >= deadline - 2000, "early_timeout")


@pytest.mark.parametrize("member", VALID["members"], ids=lambda member: member["name"])
def test_keys_and_tokens_derive_from_the_seed(member):
    name = member["name"]
    assert KEYS[name] == {key: member[key] for key in ("sign", "encrypt", "login")}
    assert bytes(SigningKey(derive(name, "sign")).verify_key) == b64decode(member["sign"])
    assert bytes(PrivateKey(derive(name, "encrypt")).public_key) == b64decode(member["encrypt"])
    assert nkey(b"\x95\x00" + derive(name, "login")) == member["login_seed"]
    assert nkey(b"\xa0" + bytes(SigningKey(derive(name, "login")).verify_key)) == member["login"]
    assert token(name) == member["token"]


def test_the_retry_label_and_the_key_file():
    retry = VALID["retry"]
    assert derive(retry["member"], f"label/{retry['key']}") == b64decode(retry["label"])
    assert b64decode(json.loads((FOLDER / "key.json").read_bytes())["seeds"][0]) == SEEDS["Ana"]


@pytest.mark.parametrize("vector", VALID["decisions"], ids=lambda vector: vector["status"])
def test_a_valid_decision(vector):
    decision = Decision(vector)
    assert all(decision.take_part(name) for name in ("proposer", "auditor", *vector["verdicts"]))
    assert decision.follow()
    assert (decision.digest.hex(), decision.hash) == (vector["digest"], vector["transcript_sha256"])
    for field in ("status", "winner", "missing"):
        assert decision.outcome[field] == vector[field]
    logged = datetime.fromisoformat(decision.plain("audit")["time"])
    assert round(logged.timestamp() * 1000) == decision.receipt["closed"]
    if vector["status"] in ("agreed", "deadlock"):
        assert decision.rows == vector["verdicts"]
    else:
        assert decision.payload("receipt")["openings"] is None


@pytest.mark.parametrize("vector", INVALID["decisions"], ids=lambda vector: vector["name"])
def test_an_invalid_decision(vector):
    for name in vector["caught_by"]:
        decision = Decision(vector)
        with pytest.raises(Failed, match=f"^{vector['code']}$"):
            decision.follow() if name in names("observer") else decision.take_part(name)
