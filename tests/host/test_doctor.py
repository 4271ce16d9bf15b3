"""Each fault that `parley doctor` knows, on a real hosted group."""

import asyncio
import json
import math

from msgspec.structs import replace

from parley import clock
from parley.bus.connection import Connection
from parley.bus.errors import Refused
from parley.client.doctor import examine
from parley.files.membership import load_group, save_group
from parley.host.certificate import make_certificate
from parley.runtime.tasks import cancel_all
from tests.host.test_changes import founded, owners
from tests.hosted import hosted
from tests.network import eventually, parley


async def troubles(folder, check):
    return [found for found in await examine(folder) if found.check == check and found.remedy]


async def refuse(connection):
    raise Refused("the broker refused this key")


async def test_doctor_names_each_fault(tmp_path, monkeypatch):
    async with hosted(tmp_path) as group, owners() as start:
        alder, birch, cedar = await founded(group)

        async def are_down(*names):
            down = [found.detail for found in await troubles(alder, "daemon")]
            return down == [f"the owner {name!r} is down" for name in names]

        start(alder)
        stopping = start(birch)
        await eventually(lambda: are_down("Cedar"))
        await cancel_all([stopping])
        await eventually(lambda: are_down("Birch", "Cedar"))

        await group.join("Dogwood")
        (waits,) = await eventually(lambda: troubles(alder, "change"))
        assert "parley group adopt" in waits.remedy

        (cedar.sheets / "default.json").write_text("{")
        ran = await parley("doctor", "--data", cedar.path, "--json")
        failed = [c["check"] for c in json.loads(ran.out)["checks"] if c["state"] == "failed"]
        assert (ran.code, failed) == (1, ["sheet"])

        with monkeypatch.context() as patch:
            patch.setattr(clock, "now", lambda now=clock.now: now() + 60_000)
            assert "60 s ahead" in (await troubles(birch, "clock"))[0].detail

        monkeypatch.setattr("parley.client.changes._HOST_TAKES", 0)
        save_group(birch.group, replace(load_group(birch.group), rule="nash"))
        assert "not the same as this copy" in (await troubles(birch, "change"))[0].detail

        monkeypatch.setattr("parley.bus.changes._LOGIN_GRACE", math.inf)  # only a newcomer waits
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "_connect", refuse)
            (refused,) = await asyncio.wait_for(troubles(alder, "key"), 20)
            assert "removed you" in refused.remedy

        birch.pin.write_bytes(make_certificate()[1])
        assert "not trusted" in (await troubles(birch, "tls"))[0].detail
        birch.key.chmod(0o644)
        assert "chmod 600" in (await troubles(birch, "key"))[0].detail

    assert "cannot reach" in (await troubles(alder, "broker"))[0].detail
