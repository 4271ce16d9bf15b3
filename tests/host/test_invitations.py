"""What a code allows, and each way in which it is refused."""

import json
from dataclasses import replace

import pytest

from parley.broker.server import admin_keys
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.bus.invitations import as_newcomer, join_subject
from parley.bus.names import JETSTREAM_API, Names
from parley.client import Joining, invite
from parley.client.offering import Offering
from parley.host import run_host
from parley.protocol import InputError
from parley.protocol.group import edits
from parley.protocol.group.invitations import Code
from tests.hosted import hosted
from tests.network import eventually

CODE = Code("[2001:db8::1]:4222", b"c" * 32, "ab" * 16, "Ærø Mølle", 1_900_000_000_000, b"s" * 16)


def test_a_code_survives_mail_and_any_shell():
    text = CODE.encode()
    assert text.isascii() and text.isalnum()
    for typed in (text.upper(), f'\ufeff"{text}"\r\n', f"> {text[:70]}\n> {text[70:]}."):
        assert Code.parse(typed) == CODE
    assert "sss" not in repr(CODE)


def test_any_altered_letter_is_noticed_and_the_code_is_not_repeated():
    text = CODE.encode()
    for place, letter in enumerate(text):
        for altered in (text[:place], text[:place] + "ab"[letter == "a"] + text[place + 1 :]):
            with pytest.raises(InputError, match=r"altered|no invitation") as refusal:
                Code.parse(altered)
            assert text[-30:-10] not in str(refusal.value)


async def test_a_code_admits_one_card(tmp_path, monkeypatch, capsys):
    async def refused(code, why):
        with pytest.raises(Refused, match=why):
            await Joining(code.encode(), tmp_path / "other").look()

    def members():
        return {member.name for member in Offering(host.folder).offered().members}

    async with hosted(tmp_path) as host:
        replaced, brief = host.invite("alder"), host.invite("Birch", expires=0.001)
        code = host.invite("Alder")
        await refused(replace(code, certificate_sha256=bytes(32)), "another certificate")
        assert not (tmp_path / "other").exists()
        await refused(replace(code, name="Birch"), "made for another name")

        first = Joining(code.encode(), tmp_path / "alder")
        assert not (await first.look()).can_decide
        assert "Alder" not in members()  # its person has not agreed yet
        assert [path.name for path in first.folder.path.iterdir()] == ["member.key"]
        await refused(code, "has been used already")
        again = Joining(code.encode(), tmp_path / "alder")
        await again.look()
        await again.agree()
        assert "Alder" in members()
        await refused(code, "has been used already")

        await refused(brief, "expired at")
        monkeypatch.setattr("parley.client.joining._GRACE", 0)
        await refused(replaced, "replaced by a newer one")
        await refused(replace(code, secret=bytes(16)), "was altered")

        await Offering(host.folder).change(lambda plan: edits.remove_member(plan, "Alder"))
        with pytest.raises(Refused, match="has been removed"):
            await again.agree()
        assert "Alder" not in members()

    kept = capsys.readouterr().err.encode()
    kept += b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for secret in (code.encode().encode(), code.secret, code.keys.login_seed.encode()):
        assert secret not in kept


async def test_an_invitations_login_can_do_nothing_else(tmp_path, logged):
    async with hosted(tmp_path) as host:
        other, code = host.invite("Birch"), host.invite("Alder")
        names, endpoint = Names(code.group_id), Endpoint.of_folder(host.folder)
        own = join_subject(code.group_id, code.keys.public.login)
        others = join_subject(code.group_id, other.keys.public.login)
        plain = Names(code.group_id, JETSTREAM_API)
        async with as_newcomer(endpoint, code.keys.login_seed, 5) as connection:
            assert (
                "cannot read" in json.loads((await connection.request(own, b"[")).data)["refusal"]
            )
            slot = names.slot("proposal", "0" * 32)
            for subject in (others, slot, names.api("STREAM.INFO", "audit"), "$JS.API.INFO"):
                with pytest.raises(Refused, match="does not let this key"):
                    await connection.request(subject)

            # A reply goes wherever the request says, but stays in the invitation's account.
            for reply in (slot, plain.api("STREAM.DELETE", "proposal")):
                before = len(logged("join_refused"))
                connection.send(own, b"[", reply)
                await eventually(lambda n=before: len(logged("join_refused")) > n)
            heard = []
            await connection.subscribe("_INBOX.>", heard.append)
            await connection.request(own, b"[")
            await Joining(other.encode(), tmp_path / "birch").look()
            await connection.request(own, b"[")
            assert {frame.subject.rpartition(".r.")[0] for frame in heard} == {connection.inbox}

        admin = admin_keys(host.folder.broker / "admin.key").login_seed
        async with as_newcomer(endpoint, admin, 0) as connection:
            reply = await connection.request(plain.api("STREAM.INFO", "proposal"))
        assert json.loads(reply.data)["state"]["messages"] == 0


async def test_mistakes_are_refused_before_anything_is_sent_or_overwritten(tmp_path):
    async with hosted(tmp_path) as host:
        alder = await host.join("Alder")
        with pytest.raises(InputError, match="is a member already"):
            host.invite("ALDER")
        with pytest.raises(InputError, match="no other role"):
            host.invite("Birch", "owner", "auditor")
        with pytest.raises(InputError, match="up to 30 days"):
            host.invite("Birch", expires=31 * 86_400)
        with pytest.raises(InputError, match="no host's folder"):
            invite(alder.path, "Birch", ["owner"])
        with pytest.raises(InputError, match="a member's folder already"):
            Joining(host.invite("Birch").encode(), alder.path)
        for name, data, settings, why in [
            ("Oat supply", host.folder, {}, "another broker is using"),
            ("Rye supply", host.folder, {}, "holds the group 'Oat supply'"),
            ("Oat supply", host.folder, {"ballots": "open"}, "has --ballots sealed"),
            ("Oat supply", host.folder, {"address": "example.org:4222"}, "with no port"),
            ("Oat supply", alder, {}, "use a new folder"),
        ]:
            with pytest.raises(InputError, match=why):
                await run_host(name, data=data.path, **settings)
