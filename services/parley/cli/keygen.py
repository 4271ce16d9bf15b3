"""`parley keygen`: a secret that stays here, and a card that may go anywhere."""

import os
from pathlib import Path

import click

from parley.cli.terminal import say
from parley.files.cards import load_card, save_card
from parley.files.membership import load_secret, save_secret
from parley.flags import FILE, current_folder, key_option
from parley.protocol.errors import InputError
from parley.protocol.group.cards import card_fingerprint, make_card
from parley.protocol.group.keys import SEED_BYTES, Secret


@click.command()
@click.argument("name", required=False)
@key_option
@click.option(
    "--card",
    "card_path",
    type=FILE,
    help="Where the card goes.  [default: the key's path, ending in .card]",
)
@click.option("--rotate", is_flag=True, help="Add a new key to the file, and keep the old ones.")
@click.option("--card-only", is_flag=True, help="Write the card of the key that you have.")
def command(
    name: str | None, key: Path, card_path: Path | None, rotate: bool, card_only: bool
) -> None:
    """Make a secret key, and a public card in the name NAME.

    Send the card to whoever keeps the group file, and read them its fingerprint. The key file
    never leaves you. With --rotate or --card-only, NAME defaults to the name on your card.
    """
    if rotate and card_only:
        raise click.UsageError("give --rotate or --card-only, not both")
    if str(key) == "-" or not key.name:
        raise InputError("--key must name a file")
    card_path = card_path or key.with_suffix(".card")
    if os.path.realpath(card_path) == os.path.realpath(key):
        raise InputError(f"{key}: the key and the card need a file each")

    held = load_secret(key) if rotate or card_only else None
    if held is None and os.path.lexists(key):
        raise InputError(f"{key} exists, and a key is never overwritten; --rotate adds a new one")
    replaces_card = os.path.lexists(card_path)
    if replaces_card:
        earlier_name = _name_on_own_card(card_path, held)
        name = earlier_name if name is None else name
    if name is None:
        raise click.UsageError("give the NAME by which the group knows you")

    seed = os.urandom(SEED_BYTES)
    secret = Secret([seed]) if held is None else held.rotated(seed) if rotate else held
    card = make_card(name, secret.keys[0])
    # The secret goes first: a card must never exist for a key that was not saved.
    if not card_only:
        save_secret(key, secret, replace=rotate)
    try:
        save_card(card_path, card, replace=replaces_card)
    except InputError as error:
        raise InputError(f"{error}; the key is saved, and --card-only writes its card") from None

    say(f"Name         {card.name}")
    say(f"Secret key   {key} (never share it)")
    say(f"Public card  {card_path}")
    say(f"Fingerprint  {card_fingerprint(card.name, card.keys)}", bold=True)
    if rotate and (folder := current_folder()) and not folder.is_hosts():
        say("Your old key signs until the group takes this card. Send it with: parley group rotate")
    elif rotate:
        say("Your old key signs until your group file takes this card: parley group rotate CARD")


def _name_on_own_card(path: Path, secret: Secret | None) -> str:
    """Only an earlier card of the same key file may be overwritten."""
    if secret is not None:
        card = load_card(path)
        if any(keys.public == card.keys for keys in secret.keys):
            return card.name
    raise InputError(f"{path} exists, and is not this key's card; choose another with --card")
