"""The network commands, as a person types them."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from parley.cli import main
from parley.files.membership import load_group, load_secret
from parley.protocol.errors import InputError
from parley.sandbox.folder import VENUE


def invoke(*arguments, env=None, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, env, catch_exceptions=False)


async def test_propose_status_receipt_and_verify(network):
    net = await network()
    await net.start()
    proposed = await net.cli("proposer", "propose", "options.json", "--json", "--out", "p.json")
    result = json.loads(proposed.out)
    assert (proposed.code, result["status"], result["confirmed"]) == (0, "agreed", True)
    assert "transcript" not in result

    listed, shown, saved = await asyncio.gather(
        net.cli("Ana", "status"),
        net.cli("auditor", "status", result["id"], "--json"),
        net.cli("auditor", "receipt", result["id"], "--out", "a.json"),
    )
    assert result["id"] in listed.out and "garden" in listed.out
    rooftop = json.loads(shown.out)["transcript"]["entries"][0]["verdicts"]
    assert rooftop[1] == {"owner": "Bob", "acceptable": False, "score": None, "reason": "red-line"}
    assert saved.code == 0

    def verify(name, *more):
        return invoke("verify", net.trial.folder / name, "--group", net.group_path, *more)

    kept = verify(
        "p.json", "--sha256", result["transcript_sha256"], "--sheet", net.trial.sheet("Bob")
    )
    assert kept.exit_code == 0 and "attested, not replayed" in kept.output
    assert "Fairness is replayed" in verify("a.json").output
    assert verify("p.json", "--sha256", "0" * 64).exit_code == 1
    strict = net.trial.folder / "strict.json"
    strict.write_text('{"hard": [{"attr": "cost", "op": "<", "value": 500}]}')
    assert "crosses cost < 500" in verify("p.json", "--sheet", strict).output


async def test_exit_codes_follow_the_status(network):
    net = await network()
    await net.start()
    deadlock = await net.cli("proposer", "propose", "-", stdin=b'[{"cost": 900}]')
    assert deadlock.code == 3 and "Deadlock" in deadlock.out

    await net.stop("Bob")
    timeout, unawaited = await asyncio.gather(
        net.cli("proposer", "propose", "options.json", "--timeout", "2s"),
        net.cli("proposer", "propose", "options.json", "--timeout", "1h", "--no-wait", "--id", "k"),
    )
    assert timeout.code == 4 and "Bob" in timeout.out
    id = unawaited.out.strip()
    still_open, other_options = await asyncio.gather(
        net.cli("proposer", "status", id),
        net.cli("proposer", "propose", "-", "--id", "k", stdin=b'[{"cost": 1}]'),
    )
    assert (unawaited.code, still_open.code, other_options.code) == (0, 5, 2)
    assert "waiting for Bob" in still_open.out

    await net.stop("auditor")
    await net.start("Bob")
    retry = ("propose", "options.json", "--id", "k", "--patience", "0.2s", "--out", "r.json")
    unconfirmed = await net.cli("proposer", *retry)
    assert unconfirmed.code == 5 and "do not act" in unconfirmed.out and id in unconfirmed.err
    assert invoke("verify", net.trial.folder / "r.json", "--group", net.group_path).exit_code == 5


async def test_a_broker_that_is_away_is_one_clear_line(network):
    net = await network()
    await net.stop("broker")
    ran = await net.cli("proposer", "propose", "options.json")
    assert (ran.code, ran.out) == (1, "")
    assert (
        ran.err == f"error: cannot reach the broker at 127.0.0.1:{net.port}: Connection refused\n"
    )


def test_a_dry_run_needs_no_key_and_keeps_text_from_the_terminal(tmp_path):
    table = tmp_path / "offers.csv"
    table.write_text("code,price\n007,13\n\x1b[2Jx,14\n")
    result = invoke("propose", table, "--dry-run")
    assert result.exit_code == 0
    assert '"007"' in result.output and "\x1b" not in result.output


def test_init_writes_a_trial_once_and_prints_its_commands(tmp_path):
    result = invoke("init", tmp_path / "trial", "--spec", VENUE)
    keys = sorted(path.name for path in (tmp_path / "trial/keys").iterdir())
    assert keys == [
        f"{n}.key" for n in ("Ana", "Bob", "Cara", "auditor", "coordinator", "proposer")
    ]
    assert "parties" not in (tmp_path / "trial/options.json").read_text()
    commands = [shlex.split(line) for line in result.output.splitlines()[2:]]
    assert [words[1] for words in commands].count("owner") == 3
    before = (tmp_path / "trial/keys/Ana.key").read_bytes()
    assert invoke("init", tmp_path / "trial").exit_code == 2
    assert (tmp_path / "trial/keys/Ana.key").read_bytes() == before


def test_names_are_free_text_and_never_paths(tmp_path):
    owners = ["../../escape", "a/b", "a_b", "Proposer", "--key", "Zoë > *"]
    spec = {"options": [{"a": 1}], "parties": [{"owner": owner} for owner in owners]}
    assert invoke("init", tmp_path / "t", "--spec", "-", stdin=json.dumps(spec)).exit_code == 0
    assert len(list((tmp_path / "t/keys").iterdir())) == len(owners) + 3
    assert [path.name for path in tmp_path.iterdir()] == ["t"]
    assert [member.name for member in load_group(tmp_path / "t/group.toml").members][:6] == owners


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["coordinator", "--key", "keys/Ana.key"], "no coordinator role"),
        (["coordinator", "--key", "group.toml"], "not a Parley key file"),
        (["coordinator", "--key", "nothing.key"], "nothing.key: No such file"),
        (["owner", "--key", "keys/Ana.key", "--sheet", "sheets/Bob.json", "--data", "d"], "'Bob'"),
        (
            ["propose", "options.json", "--key", "keys/proposer.key", "--timeout", "soon"],
            "duration",
        ),
        (
            ["propose", "options.json", "--key", "keys/proposer.key", "--out", "no/r"],
            "cannot write",
        ),
        (
            ["propose", "options.json", "--key", "keys/proposer.key", "--out", "group.toml"],
            "overwrite",
        ),
        (["report", "options.json", "--out", "keys/Bob.key"], "overwrite a secret key"),
        (["verify", "options.json", "--sha256", "8904d347"], "64 hex digits"),
        (["group", "adopt", "options.json"], "not a valid group file"),
        (["group", "remove", "Bobb"], "did you mean 'Bob'"),
        (["status", "--key", "keys/Ana.key", "--server", "http://x"], "nats://HOST:PORT"),
    ],
)
def test_bad_input_is_refused_before_any_connection(tmp_path, monkeypatch, arguments, cause):
    invoke("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert cause in result.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_saved_by_an_editor_is_still_that_key(tmp_path, encoding):
    invoke("keygen", "Ana", "--key", key := tmp_path / "ana.key")
    public = load_secret(key).public
    key.write_text(key.read_text(), encoding, newline="\r\n")
    assert load_secret(key).public == public
    assert "secret key" in invoke("decide", VENUE, "--out", key).output
    with pytest.raises(InputError, match="public card"):
        load_secret(tmp_path / "ana.card")


def test_the_example_venue_is_the_one_that_is_built_in():
    assert (Path(__file__).parents[2] / "examples/venue.json").read_bytes() == VENUE.read_bytes()


def test_every_listed_command_exists():
    for name in main.list_commands(None):
        assert f"Usage: parley {name}" in invoke(name, "--help").output
