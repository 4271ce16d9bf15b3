"""Finds what keeps a member from deciding, and says what to do about it."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from parley import clock
from parley.bus.changes import is_about_tls, is_listed
from parley.bus.errors import BusError, Refused
from parley.bus.names import Names
from parley.bus.presence import daemons_up
from parley.client.changes import Changes
from parley.files.folder import Folder
from parley.files.membership import load_group, load_secret
from parley.owner.sheet_store import SheetStore
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.offers import own_place
from parley.protocol.group.revisions import is_draft, why_incomplete

_SKEW_WORTH_A_WARNING = 2_000


class Diagnosis(NamedTuple):
    check: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


async def examine(folder: Folder, sheet: Path | None = None) -> list[Diagnosis]:
    """Check a member's folder, and then the broker. A check that rests on a failed one is left out.

    `sheet` is a file or a folder of them, by default the member's `sheets`.
    """
    found = list(_files(folder))
    is_readable = not found
    found += [diagnosis async for diagnosis in _sheets(sheet or folder.sheets, bool(sheet))]
    if not is_readable:
        return found
    try:
        changes = Changes(folder)
        async with changes:
            found += _logged_in(changes)
            found.append(await _clock(changes))
            found.append(await _change(changes))
            found += [diagnosis async for diagnosis in _daemons(changes)]
    except InputError as error:
        found.append(Diagnosis("folder", "failed", str(error), "Restore the file from a backup."))
    except BusError as error:
        found.append(_not_served(folder, error))
    return found


def _files(folder: Folder) -> Iterator[Diagnosis]:
    try:
        load_secret(folder.key)
    except InputError as error:
        remedy = (
            "If the key is lost, have the host invite you by a new name, and remove the old one."
        )
        yield Diagnosis("key", "failed", str(error), remedy)
    try:
        load_group(folder.group)
    except InputError as error:
        yield Diagnosis("group", "failed", str(error), _take_anothers_copy(folder))


async def _sheets(path: Path, is_named: bool) -> AsyncIterator[Diagnosis]:
    store = SheetStore(path if is_named or path.exists() else None)
    for topic in dict.fromkeys(store.topics()):
        try:
            await store.sheet_for(topic)
            yield Diagnosis("sheet", "ok", f"{topic!r} loads")
        except InputError as error:
            yield Diagnosis(
                "sheet", "failed", str(error), "Correct the file; no restart is needed."
            )


def _logged_in(changes: Changes) -> Iterator[Diagnosis]:
    endpoint = changes.endpoint
    yield Diagnosis("broker", "ok", f"{endpoint} answers")
    has_tls = endpoint.tls_for(endpoint.servers[0])
    yield Diagnosis("tls", "ok", "the certificate is trusted" if has_tls else "none, on loopback")
    yield Diagnosis("key", "ok", f"logs in as {changes.name!r}")


def _not_served(folder: Folder, error: BusError) -> Diagnosis:
    if not isinstance(error, Refused):
        who = "Start `parley host`" if folder.is_hosts() else "Ask whether `parley host` runs"
        remedy = f"{who}, and check the firewall and the address in {folder.settings}."
        return Diagnosis("broker", "failed", str(error), remedy)
    if is_about_tls(error):
        remedy = (
            f"Another server may be at this address. Ask the host, and replace {folder.pin} only"
            " with a file that you know is theirs."
        )
        return Diagnosis("tls", "failed", str(error), remedy)
    return Diagnosis("key", "failed", str(error), "Ask the host if it removed you or this key.")


async def _clock(changes: Changes) -> Diagnosis:
    before, (reading, _), after = clock.now(), await changes.stream.state(), clock.now()
    skew = max(before - reading, reading - after, 0)
    if skew < _SKEW_WORTH_A_WARNING:
        return Diagnosis("clock", "ok", "agrees with the broker's")
    how = f"{skew / 1000:,.0f} s {'ahead of' if before > reading else 'behind'} the broker's"
    return Diagnosis("clock", "warning", how, "Turn on network time, here and on the host.")


async def _change(changes: Changes) -> Diagnosis:
    try:
        if (waiting := await changes.waiting()) is None:
            if missing := why_incomplete(changes.stream.own, clock.now()):
                return _incomplete(missing)
            return Diagnosis("change", "ok", "none waits")
        own_place(waiting.offer, load_secret(changes.folder.key))
    except CheckFailed as error:
        is_apart = error.code == "other_base"
        remedy = _mend_copies(changes.folder) if is_apart else "Tell the other members."
        return Diagnosis("change", "failed", str(error), remedy)
    if missing := why_incomplete(waiting.offer.group, 0):
        return _incomplete(missing)
    if not waiting.missing:
        return Diagnosis("change", "warning", "all have accepted one", "The host has to date it.")
    is_mine = changes.name in waiting.missing
    remedy = "Run `parley group adopt`." if is_mine else "Ask them to run `parley group adopt`."
    detail = f"one waits for {', '.join(map(repr, waiting.missing))}"
    return Diagnosis("change", "warning", detail, remedy)


def _incomplete(missing: str) -> Diagnosis:
    detail = f"the group cannot decide yet: {missing}"
    return Diagnosis("change", "warning", detail, "The host adds members with `parley invite`.")


async def _daemons(changes: Changes) -> AsyncIterator[Diagnosis]:
    stream, folder = changes.stream, changes.folder
    if is_draft(stream.own) or not is_listed(folder, folder.key):
        return
    roster = stream.own.at((await stream.state())[0])
    daemons = await daemons_up(stream.connection, Names(stream.own.id), roster)
    for (member, role), is_up in daemons.items():
        if is_up:
            yield Diagnosis("daemon", "ok", f"the {role} {member!r} is up")
        else:
            who = "Run" if member == changes.name else "Ask them to run"
            remedy = f"{who} `parley {role}`."
            yield Diagnosis("daemon", "warning", f"the {role} {member!r} is down", remedy)


def _take_anothers_copy(folder: Folder) -> str:
    return f"Move {folder.group} away, and run `parley group adopt FILE` on another member's."


def _mend_copies(folder: Folder) -> str:
    """An older copy would bring back members and keys that were removed."""
    return (
        f"If the host was restored from a backup, keep {folder.group} and send it to the host."
        f" Only if yours is the older: {_take_anothers_copy(folder)}"
    )
