"""`parley join`"""

import os
import sys
from pathlib import Path

import click

from parley import flags
from parley.cli import group_view as view
from parley.cli.group_offers import COMPARE
from parley.cli.terminal import say, warn
from parley.client import BusError, Joining, Welcome
from parley.files.text import read_text
from parley.protocol.errors import CheckFailed
from parley.protocol.limits import MIB
from parley.runtime.tasks import run


@click.command("join")
@click.argument("code", nargs=-1, required=True, metavar="CODE")  # mail can break it into words
@flags.data_option
@click.option("--yes", is_flag=True, help="Agree to the group as it is shown, without asking.")
@click.option(
    "--fingerprint",
    metavar="DIGITS",
    help="Go ahead only if the group has this fingerprint, as a member read it to you.",
)
def command(code: tuple[str, ...], data: Path, yes: bool, fingerprint: str | None) -> None:
    """Join a group with the CODE that its host sent you.

    To keep it out of the process list and the shell's history, name a file that holds it, or `-`
    for standard input. Your secret key is made in the folder, and never leaves it.
    """
    joining = Joining(_read_code(code), data)
    welcome = run(joining.look())
    if fingerprint is not None:
        welcome.require_known_as(fingerprint)
    view.print_group(welcome.offered, 0)
    for line in welcome.who_sees_what():
        say(line)
    say()
    if not yes:
        click.confirm("Join this group?", abort=True, err=True)
    shown, welcome = welcome, run(joining.agree())
    say(f"Saved your key, the group and its server in {data}.")
    if welcome.offered != shown.offered:
        view.print_revision(shown.offered, welcome.offered, 0)
    if fingerprint is not None:  # again, since the host can answer with another group
        welcome.require_known_as(fingerprint)
    folder = f'"{data}"' if " " in str(data) else data  # double quotes work in every shell
    if not (welcome.can_decide and _accepted(joining, welcome, yes)):
        say(f"Once everyone has joined, run: parley group adopt --data {folder}")
        say("It shows a fingerprint to compare with the others. Until then, nothing is trusted.")
    say()
    say(f"Your console does everything else, in the browser: parley ui --data {folder}")
    if sys.stdin.isatty() and not yes and click.confirm("Open it now?", default=True, err=True):
        click.get_current_context().find_root().command.main(["ui", "--data", str(data)])


def _read_code(words: tuple[str, ...]) -> str:
    """From standard input it is one line, so that answers can follow. A terminal hides it."""
    if words != ("-",):
        is_file = os.path.isfile(words[0])  # noqa: PTH113 (Path raises for a long code)
        return read_text(words[0], MIB) if is_file else "".join(words)
    if sys.stdin.isatty():
        return str(click.prompt("Code", hide_input=True, err=True))
    return sys.stdin.readline()


def _accepted(joining: Joining, welcome: Welcome, yes: bool) -> bool:
    say()
    say(f"Group fingerprint  {welcome.fingerprint}", bold=True)
    say(f"{COMPARE} `parley group adopt` shows them theirs.")
    question = "Has everyone joined, and do they read out this same fingerprint?"
    if not (yes or click.confirm(question, err=True)):
        return False
    try:
        missing = run(joining.accept(welcome))
    except (BusError, CheckFailed) as error:
        warn(f"you have joined, but could not accept the group: {error}")
        return False
    say(f"Accepted. Still to accept: {', '.join(missing)}." if missing else "Accepted by everyone.")
    if yes:
        say("Nobody was asked, so compare it before you start a daemon or propose.")
    return True
