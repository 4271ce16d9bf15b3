"""`parley init`: write a trial group."""

import shlex
from pathlib import Path

import click

from parley import flags
from parley.cli import terminal
from parley.files import load_spec
from parley.protocol.choice.rules import Rule
from parley.protocol.group.modes import ModeName
from parley.sandbox.folder import VENUE, Trial, write_trial


@click.command("init")
@click.argument("folder", metavar="DIR", type=flags.FOLDER)
@click.option("--spec", "spec_path", metavar="SPEC", help="[default: the venue example]")
@flags.options_option
@flags.rule_option
@flags.ballots_option
def command(
    folder: Path,
    spec_path: str | None,
    options_path: str | None,
    encoding: str | None,
    transpose: bool,
    rule: Rule,
    ballots: ModeName,
) -> None:
    """Write a trial group to DIR: the group file, the options, and every sheet and key.

    One folder then holds every secret. For a real group, see `parley keygen` and `parley group`.
    """
    spec = load_spec(
        spec_path or VENUE, options_path, encoding=encoding, transpose=transpose, warn=terminal.warn
    )
    trial = write_trial(folder, spec, rule=rule, ballots=ballots)
    terminal.say(f"Wrote a trial group. In {folder}, run each of these in a terminal of its own:")
    terminal.say()
    for words in _commands(trial):
        terminal.say(f"  parley {shlex.join(words)}")


def _commands(trial: Trial) -> list[list[str]]:
    def short(path: Path) -> str:
        return str(path.relative_to(trial.folder))

    def member(command: str, name: str) -> list[str]:
        return [command, "--key", short(trial.key(name))]

    (coordinator,), (auditor,) = trial.names("coordinator"), trial.names("auditor")
    return [
        ["broker", "--data", "broker"],
        member("coordinator", coordinator),
        [*member("auditor", auditor), "--data", short(trial.data(auditor))],
        *(
            [*member("owner", n), "--sheet", short(trial.sheet(n)), "--data", short(trial.data(n))]
            for n in trial.names("owner")
        ),
        [*member("propose", trial.names("proposer")[0]), "options.json"],
    ]
