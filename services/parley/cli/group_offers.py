"""`parley group` in a member's folder, where changes travel through the broker."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from parley import clock
from parley.cli import group_view as view
from parley.cli.terminal import say, warn
from parley.client import BusError, Offering
from parley.client.changes import Changes, Waiting
from parley.files.folder import Folder
from parley.files.membership import load_group
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.cards import Card, card_fingerprint, is_fingerprint
from parley.protocol.group.offers import latest
from parley.protocol.group.revisions import Plan, group_fingerprint, is_draft, why_incomplete
from parley.protocol.group.roster import Group
from parley.runtime.tasks import run

Result = TypeVar("Result")

COMPARE = (
    "The host could show each member another group. So read this fingerprint to the other members,"
    " by voice or in person, and not through the host."
)


def offer(folder: Folder, edit: Callable[[Plan], Plan] | None) -> None:
    """Add an edit to the host's offer. With none, withdraw the offer."""
    offering = Offering(folder)
    own, wanted = run(offering.change(edit) if edit else offering.withdraw())
    if _print_difference(own, wanted):
        view.print_fingerprint(wanted, 0)
        say("It takes effect once every member has run: parley group adopt")
        if {m.keys for m in latest(own).members} - {m.keys for m in wanted.members}:
            say("A key that it retires loses its login now.")
    else:
        say("No change waits.")
    try:
        _ask(folder, lambda changes: changes.until_offered(wanted))
    except BusError:
        warn("it is saved, and goes out when `parley host` runs")


def adopt(folder: Folder, fingerprint: str | None) -> None:
    if (waiting := _ask(folder, Changes.waiting)) is None:
        current = latest(load_group(folder.group))
        say("No change waits.")
        view.print_fingerprint(current, 0)
        if fingerprint and not is_fingerprint(fingerprint, group_fingerprint(current, 0)):
            raise CheckFailed("wrong_fingerprint", "the group has another fingerprint")
        return
    wanted, name = waiting.offer.group, Changes(folder).name
    if is_draft(waiting.own) or name not in latest(waiting.own).at(0).members:
        view.print_group(wanted, 0)
    else:
        _print_difference(waiting.own, wanted)
    view.print_fingerprint(wanted, 0)
    if why_incomplete(wanted, 0):
        raise InputError("run this again once the other members have joined")
    if fingerprint is None and name not in waiting.acceptances:
        say(COMPARE)
        click.confirm("Do the other members read out this same fingerprint?", abort=True, err=True)
    accepted = fingerprint or waiting.fingerprint
    if still := _ask(folder, lambda changes: changes.accept(accepted)):
        say(f"Accepted. It waits for {_names(still.missing) or 'the host'}.")
    else:
        say("Everyone has accepted. It takes effect within 5 seconds.")


def look(folder: Folder) -> Waiting | None:
    """Bring the copy up to date. Without the broker, it can still be shown."""
    try:
        return _ask(folder, Changes.waiting)
    except (BusError, CheckFailed, InputError) as error:
        warn(f"cannot tell whether a change waits: {error}")
        return None


def print_waiting(waiting: Waiting) -> None:
    if is_draft(waiting.own):
        view.print_group(waiting.offer.group, 0)
        view.print_fingerprint(waiting.offer.group, 0)
    else:
        say()
        _print_difference(waiting.own, waiting.offer.group)
        say(f"Its fingerprint    {waiting.fingerprint}")
    say(f"Accepted by        {_names(list(waiting.acceptances)) or 'nobody'}")
    say(f"Waits for          {_names(waiting.missing) or 'the host'}")


def waiting_document(waiting: Waiting) -> dict[str, object]:
    who = {"accepted": list(waiting.acceptances), "missing": waiting.missing}
    return view.group_document(waiting.offer.group, clock.now()) | who


def send_card(folder: Folder) -> None:
    card = _ask(folder, Changes.send_card)
    say(f"Card fingerprint  {card_fingerprint(card.name, card.keys)}", bold=True)
    say("Your card is sent. Read these digits to the host, who runs:")
    say("  parley group rotate --fingerprint DIGITS")


def sent_card(folder: Folder, fingerprint: str) -> Card:
    return _ask(folder, lambda changes: changes.sent_card(fingerprint))


def _ask(folder: Folder, job: Callable[[Changes], Awaitable[Result]]) -> Result:
    async def connected() -> Result:
        async with Changes(folder) as changes:
            return await job(changes)

    return run(connected())


def _print_difference(own: Group, wanted: Group) -> bool:
    return view.print_difference("The host offers:", latest(own), wanted)


def _names(names: list[str]) -> str:
    return ", ".join(map(repr, names))
