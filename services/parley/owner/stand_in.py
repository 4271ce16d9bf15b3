"""Runs an owner's daemon for as long as no other runs on its folder."""

import asyncio
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from parley.bus.endpoint import Endpoint
from parley.files.folder import Folder
from parley.owner.daemon import run_owner
from parley.owner.notices import Hook
from parley.owner.policy import Policy
from parley.owner.presence import is_announced
from parley.owner.records import Records
from parley.protocol.errors import InputError, ParleyError
from parley.runtime.logs import Complaint
from parley.runtime.tasks import together

_LOOK_EVERY = 0.5
_RETRY_PAUSE = 3.0
_FILES = ("creds", "tls_ca", "tls_cert", "tls_key", "tls_pin")


class StandIn:
    """It has the sheets, policy and `ask` with which the daemon last ran, so it is never laxer."""

    def __init__(self, data: Path, notify: Hook | None) -> None:
        self._data, self._notify = data, notify
        self._trouble = Complaint("error", "daemon_stopped")
        self._ready = asyncio.Event()

    @property
    def trouble(self) -> str:
        """Why no daemon runs, or nothing."""
        return "" if self._ready.is_set() else self._trouble.cause

    async def run(self) -> None:
        """Until cancelled. It makes way for a daemon that starts, and takes over when that ends."""
        while True:
            await self._until(announced=False)
            try:
                await together(self._run_owner(), self._until(announced=True))
                self._trouble.cause = ""
            except ParleyError as error:
                self._ready.clear()
                self._trouble.tell(error)
                await asyncio.sleep(_RETRY_PAUSE)

    async def _until(self, *, announced: bool) -> None:
        while is_announced(self._data) != announced:
            if not announced:
                self._trouble.cause = ""
            await asyncio.sleep(_LOOK_EVERY)

    async def _run_owner(self) -> None:
        last: Mapping[str, str] = {}
        with suppress(InputError), closing(Records.open(self._data)) as records:
            last = records.settings()
        settings: dict[str, Any] = {"policy": last.get("policy_file")}
        if "policy" in last:
            settings["policy"] = msgspec.json.decode(last["policy"], type=Policy)
        if last and not Folder(self._data).exists():
            files: dict[str, Any] = {name: last.get(name) for name in _FILES}
            settings |= {"server": Endpoint(last["server"], **files)}
            settings |= {"group": last["group"], "key": last["key"]}
        await run_owner(
            last.get("sheet"),
            data=self._data,
            ask=bool(last) and last.get("ask") != "no",  # an earlier release did not record it
            notify=self._notify,
            ready=self._ready,
            standing_in=True,
            **settings,
        )
