"""`parley group`: create and change this member's own copy of the group file."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from parley import clock
from parley.cli import group_view as view
from parley.cli.terminal import print_json, say
from parley.cli.times import read_time
from parley.files.cards import load_card
from parley.files.folder import Folder
from parley.files.membership import load_group, save_group
from parley.flags import FILE, data_option, group_option, json_option
from parley.protocol.choice.rules import RULES, Rule
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group import edits, revisions
from parley.protocol.group.cards import Card, card_fingerprint, is_fingerprint
from parley.protocol.group.modes import ModeName
from parley.protocol.group.revisions import ROLES, Plan
from parley.protocol.group.roster import Role

_RULE = click.Choice(RULES, case_sensitive=False)
_BALLOTS = click.Choice(get_args(ModeName), case_sensitive=False)
_MAX_NOTICE_DAYS = 366

_role_option = click.option(
    "--role",
    "roles",
    multiple=True,
    required=True,
    type=click.Choice(ROLES, case_sensitive=False),
    help="Repeat it for several roles.",
)
_fingerprint_option = click.option(
    "--fingerprint", metavar="DIGITS", help="Go ahead only if it has this fingerprint."
)

_from_option = click.option(
    "--from",
    "start",
    metavar="TIME",
    help="When it takes effect: 2030-06-01T09:00Z, or a wait such as 2h.  [default: now]",
)


@click.group()
def command() -> None:
    """Create or change a group file.

    Every member keeps its own copy. With --data, the host offers a change and everyone adopts it.
    With files, one member makes a change, and the others adopt its file.
    """


def _revise(group: Path, start: str | None, edit: Callable[[Plan], Plan]) -> None:
    """Offer the edit if the group is hosted. Otherwise date it, save it and show it."""
    if folder := Folder.holding(group):
        from parley.cli import group_offers  # here, since it loads the network code

        if start is not None:
            raise InputError("leave out --from: here a change takes effect once all accept it")
        group_offers.offer(folder, edit)
        return
    old, now = load_group(group), clock.now()
    plan = revisions.plan_from(old, now if start is None else _moment(start, now))
    new = revisions.revise(old, edit(plan), now)
    if new != old:
        save_group(group, new)
    if not view.print_revision(old, new, now):
        say("Nothing changed.")
    view.print_fingerprint(new, now)


def _revising(edit: Callable[..., Plan]) -> Callable[..., None]:
    """Turn an edit of the plan into a command."""

    @group_option
    @_from_option
    @functools.wraps(edit)
    def run(group: Path, start: str | None, **values: Any) -> None:
        _revise(group, start, functools.partial(edit, **values))

    return run


@command.command()
@click.argument("name")
@click.option("--rule", type=_RULE, help="[default: relative; in a blind group, ranked]")
@click.option("--ballots", type=_BALLOTS, default="sealed", show_default=True)
@group_option
def new(name: str, rule: Rule | None, ballots: ModeName, group: Path) -> None:
    """Start a group file with no members."""
    draft = edits.new_group(name, os.urandom, ballots, rule)
    if os.path.lexists(group):
        raise InputError(f"{group} exists, and a group file is never overwritten")
    save_group(group, draft, replace=False)
    say(f"Wrote {group}, with the {draft.rule} rule; `parley group set --rule` changes it.")
    say("Add each member with: parley group add CARD --role ROLE")


@command.command()
@click.argument("card")
@_role_option
@_fingerprint_option
@click.option("--replace", metavar="NAME", help="Remove this member in the same step.")
@_revising
def add(
    plan: Plan, card: str, roles: tuple[Role, ...], fingerprint: str | None, replace: str | None
) -> Plan:
    """Add a member from its public card."""
    if replace is not None:
        plan = edits.remove_member(plan, replace)
    return edits.add_member(plan, _checked_card(card, fingerprint), roles)


@command.command()
@click.argument("name")
@_revising
def remove(plan: Plan, name: str) -> Plan:
    """Remove a member, from topics too. What it signed before still verifies."""
    return edits.remove_member(plan, name)


@command.command()
@click.argument("card", required=False)
@_fingerprint_option
@group_option
@_from_option
def rotate(card: str | None, fingerprint: str | None, group: Path, start: str | None) -> None:
    """Retire a member's key for the one on its new card.

    With --data and no CARD, a member sends its new card, and the host takes it by --fingerprint.
    """
    from parley.cli import group_offers

    folder = Folder.holding(group)
    if card is not None:
        checked = _checked_card(card, fingerprint)
    elif folder and not folder.is_hosts():
        group_offers.send_card(folder)
        return
    elif folder and fingerprint:
        checked = group_offers.sent_card(folder, fingerprint)
    else:
        raise click.UsageError("give the CARD, or on a host the --fingerprint of one that was sent")

    def edit(plan: Plan) -> Plan:
        if (listed := edits.member_name(plan, checked.name)) != checked.name:
            raise InputError(
                f"{card}: the card names {checked.name!r}, and the member is {listed!r}"
            )
        return edits.change_member(plan, checked.name, keys=checked.keys)

    _revise(group, start, edit)


@command.command()
@click.argument("name")
@_role_option
@_revising
def roles(plan: Plan, name: str, roles: tuple[Role, ...]) -> Plan:
    """Give a member these roles, and no others."""
    return edits.change_member(plan, name, roles=roles)


@command.command("set")
@click.option("--rule", type=_RULE)
@click.option("--ballots", type=_BALLOTS)
@click.option("--confirmations", metavar="N|all", help="How many auditors must confirm.")
@_revising
def set_(
    plan: Plan, rule: Rule | None, ballots: ModeName | None, confirmations: str | None
) -> Plan:
    """Change the rule, the ballot mode or the confirmations needed."""
    given = {"rule": rule, "ballots": ballots}
    settings: dict[str, object] = {name: value for name, value in given.items() if value}
    if confirmations is not None:
        if not re.fullmatch(r"all|[1-9][0-9]{0,3}", confirmations):
            raise InputError(f"--confirmations is a count or `all`, got {confirmations!r}")
        settings["confirmations"] = None if confirmations == "all" else int(confirmations)
    if not settings:
        raise click.UsageError("give --rule, --ballots or --confirmations")
    return edits.change_settings(plan, settings)


@command.command()
@click.argument("name")
@click.option("--owner", "owners", multiple=True, metavar="NAME", help="Repeat for each owner.")
@click.option("--all-owners", is_flag=True, help="Every owner takes part, as in a new topic.")
@click.option(
    "--proposer",
    "proposers",
    multiple=True,
    metavar="NAME",
    help="An owner outside the topic who may propose in it. Repeat for each.",
)
@click.option("--no-proposers", is_flag=True, help="List none, as in a new topic.")
@click.option(
    "--rule",
    type=click.Choice([*RULES, "group"], case_sensitive=False),
    help="`group` follows the group's rule, as a new topic does.",
)
@click.option("--remove", is_flag=True, help="Remove the topic.")
@_revising
def topic(
    plan: Plan,
    name: str,
    owners: tuple[str, ...],
    all_owners: bool,
    proposers: tuple[str, ...],
    no_proposers: bool,
    rule: str | None,
    remove: bool,
) -> Plan:
    """Give a topic its own owners, proposers or rule."""
    if owners and all_owners:
        raise click.UsageError("give --owner or --all-owners, not both")
    if proposers and no_proposers:
        raise click.UsageError("give --proposer or --no-proposers, not both")
    fields: dict[str, object] = {}
    if owners or all_owners:
        fields["owners"] = tuple(edits.member_name(plan, owner) for owner in owners) or None
    if proposers or no_proposers:
        fields["proposers"] = tuple(edits.member_name(plan, member) for member in proposers)
    if rule:
        fields["rule"] = None if rule == "group" else rule
    if bool(fields) == remove:
        raise click.UsageError("give either --owner, --proposer or --rule, or else --remove")
    return edits.remove_topic(plan, name) if remove else edits.set_topic(plan, name, fields)


@command.command()
@click.option("--history", is_flag=True, help="List past changes too.")
@json_option
@group_option
def show(history: bool, as_json: bool, group: Path) -> None:
    """Show the members, settings and fingerprint, and changes that are scheduled or wait."""
    from parley.cli import group_offers

    folder = Folder.holding(group)
    waiting = group_offers.look(folder) if folder else None
    own, now = load_group(group), clock.now()
    if as_json:
        offer = {"offer": waiting and group_offers.waiting_document(waiting)} if folder else {}
        print_json(view.group_document(own, now) | offer)
        return
    # A draft's fingerprint covers only the host, so members must not be led to compare it.
    if not (waiting and revisions.is_draft(own)):
        view.print_group(own, now)
        if history:
            view.print_history(own, now)
        view.print_fingerprint(own, now)
    if waiting:
        group_offers.print_waiting(waiting)


@command.command()
@data_option
def withdraw(data: Path) -> None:
    """As the host, take back the change that waits."""
    from parley.cli import group_offers

    group_offers.offer(Folder.open(data), None)


@command.command()
@click.argument("file", type=FILE, required=False)
@_fingerprint_option
@group_option
def adopt(file: Path | None, fingerprint: str | None, group: Path) -> None:
    """Accept the change that the host offers, or take those in another member's FILE.

    Shows what differs and asks first, unless --fingerprint is given. Your own copy's past is kept:
    nothing is dated earlier than now.
    """
    from parley.cli import group_offers
    from parley.client import Offering

    folder = Folder.holding(group)
    if file is None:
        if folder is None:
            raise click.UsageError("give another member's FILE, or --data if the group is hosted")
        group_offers.adopt(folder, fingerprint)
        return
    if folder and group.exists():
        raise InputError("leave out the file: this group's changes come from its host")
    offered, now = load_group(file), clock.now()
    own = load_group(group) if group.exists() else None
    adopted = revisions.adopt(own, offered, now)
    if own is None:
        view.print_group(adopted, now)
    elif not view.print_revision(own, adopted, now):
        say("Your copy says the same already.")
    if adopted is offered:
        view.print_history(adopted, now)
    view.print_fingerprint(adopted, now)
    if fingerprint is not None:
        _require_fingerprint(str(file), revisions.group_fingerprint(adopted, now), fingerprint)
    if adopted == own:
        return
    if fingerprint is None:
        click.confirm("Do the other members read out this same fingerprint?", abort=True, err=True)
    # The answer may have taken minutes, and those are part of the past by now.
    own = load_group(group) if group.exists() else None
    if folder and folder.is_hosts():
        Offering(folder).forget()
    save_group(group, revisions.adopt(own, offered, clock.now()), replace=own is not None)
    say(f"Wrote {group}.")


def _checked_card(path: str, fingerprint: str | None) -> Card:
    card = load_card(path)
    if fingerprint is not None:
        _require_fingerprint(path, card_fingerprint(card.name, card.keys), fingerprint)
    return card


def _require_fingerprint(path: str, actual: str, typed: str) -> None:
    if not is_fingerprint(typed, actual):
        detail = f"{path} has another fingerprint than the one you gave; nothing was changed"
        raise CheckFailed("wrong_fingerprint", detail)


def _moment(text: str, now: int) -> int:
    if (time := read_time(text, now, 1)) is None:
        raise InputError(
            f"--from is a time such as 2030-06-01T09:00Z or a wait such as 2h, got {text!r}"
        )
    if time > now + _MAX_NOTICE_DAYS * 86_400_000:
        raise InputError(f"--from is past the limit of {_MAX_NOTICE_DAYS} days ahead")
    return time
