"""Puts an owner's daemon together."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import closing, nullcontext
from pathlib import Path

import msgspec

from parley.bus.endpoint import Endpoint, Servers
from parley.daemon.changes import joined
from parley.daemon.lifecycle import daemon
from parley.files.disk import StrPath, make_folder
from parley.files.folder import Folder
from parley.owner.notices import Hook, Notices
from parley.owner.pending import PendingRetrier
from parley.owner.policy import Policy, load_policy
from parley.owner.presence import announced
from parley.owner.records import Records
from parley.owner.reminders import Reminders
from parley.owner.restores import resend_lost_ballots
from parley.owner.review import Review
from parley.owner.sheet_store import SheetSource, SheetStore, Watched, require_own
from parley.owner.voter import Voter
from parley.runtime import counters
from parley.runtime.tasks import cancel_all

_REVIEW_PAUSE = 1.0


async def run_owner(
    sheet: SheetSource,
    server: Servers | None = None,
    *,
    group: StrPath | None = None,
    key: StrPath | None = None,
    data: StrPath,
    policy: Policy | StrPath | None = None,
    ask: bool = False,
    notify: Hook | None = None,
    metrics: str | None = None,
    ready: asyncio.Event | None = None,
    standing_in: bool = False,
) -> None:
    """Run an owner until the task is cancelled.

    `sheet` is a file, a folder of them, a `PreferenceSheet`, or a mapping from topics to sheets.
    With `ask`, or with no sheet for a topic, decisions wait for `parley answer`. If `data` is a
    member's folder, it gives whichever of the sheets, server, group and key is None. `standing_in`
    is for `parley.owner.stand_in`.
    """
    if server is None or group is None or key is None or Folder(data).exists():
        folder = Folder.open(data)
        server = Endpoint.of_folder(folder, server)
        group, key = group or folder.group, key or folder.key
        if sheet is None:
            make_folder(sheet := folder.sheets)
    endpoint, sheets, notices = Endpoint.of(server), SheetStore(sheet), Notices(notify)
    delivering = asyncio.create_task(notices.deliver())
    try:
        membership = await joined("owner", endpoint, group, key, notices.tell)
    finally:
        await cancel_all([delivering])
    identity = membership.identity()
    current_policy = _follow(policy or Policy())
    identity.require("owner")
    await current_policy()
    if not sheets.is_folder and (only := await sheets.sheet_for(None)):
        require_own(only, identity.name, identity.roster.members)
    with (
        closing(Records.create(data, identity.group.id, identity.name)) as records,
        counters.gauge("inbox", lambda: records.count_waiting(membership.now())),
        nullcontext() if standing_in else announced(Path(data)),
    ):
        if not (standing_in and records.settings()):
            is_own = Folder(data).exists() and sheet == Folder(data).sheets  # it may be moved
            files = _settings(endpoint, group=group, key=key, sheet=None if is_own else sheet)
            records.remember(files | _limits(sheet, policy or Policy(), ask))
        async with daemon("owner", endpoint, membership, metrics) as running:
            voter = Voter(running.bus, membership, records, sheets, current_policy, notices, ask)
            review = Review(
                running.bus, membership, records, notices, Path(data), voter.was_left_out
            )
            await running.work(
                running.bus.consume("proposal", "owner", voter.on_proposal),
                running.bus.consume("receipt", "owner", review.on_receipt, pause=_REVIEW_PAUSE),
                review.follow_archive(),
                PendingRetrier(voter).run(),
                resend_lost_ballots(running.bus, membership, records),
                Reminders(records, notices).run(membership.now),
                notices.deliver(),
                ready=ready,
                tell=notices.tell,
            )


def _follow(policy: Policy | StrPath) -> Callable[[], Awaitable[Policy]]:
    if not isinstance(policy, Policy):
        return Watched(Path(policy), load_policy).current

    async def fixed() -> Policy:
        return policy

    return fixed


def _limits(sheet: SheetSource, policy: Policy | StrPath, ask: bool) -> dict[str, str | None]:
    """What a stand-in must keep to. It cannot run a program's own sheets, so it then asks."""
    is_fixed = isinstance(policy, Policy)
    return {
        "ask": "no" if isinstance(sheet, str | os.PathLike) and not ask else "yes",
        "policy": msgspec.json.encode(policy).decode() if is_fixed else None,
        "policy_file": None if isinstance(policy, Policy) else str(Path(policy).absolute()),
    }


def _settings(endpoint: Endpoint, **files: object) -> dict[str, str | None]:
    files |= {
        name: getattr(endpoint, name)
        for name in ("creds", "tls_ca", "tls_cert", "tls_key", "tls_pin")
    }
    paths = {
        name: str(Path(value).absolute()) if isinstance(value, str | os.PathLike) else None
        for name, value in files.items()
    }
    return {**paths, "server": ",".join(server.url for server in endpoint.servers)}
